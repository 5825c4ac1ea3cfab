"""The command that makes the smallest files."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import budgets as b
from mien.cli import options as o
from mien.cli.results import Results


def pack(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb or .vrm.")],
    byte_count: Annotated[
        str | None, Option("--bytes", metavar="N", help="The most bytes for the whole file, such as 300k or 1.5M.")
    ] = None,
    max_error: Annotated[
        float | None, Option(metavar="E", help="A bound on face, hands and body, in place of the bytes.")
    ] = None,
    ktx2: Annotated[bool, Option("--ktx2", help="Write GPU textures, through ktx or basisu.")] = False,
    lock: b.Lock = None,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make the best-looking compressed file of a given size."""
    import mien
    from mien.asset import encode
    from mien.io.files import total_bytes

    results = Results(output, endings=(".glb", ".vrm"), report=report, inputs=[landmarks, table, Path(saliency)])
    results.protect((loaded := mien.load(asset)).sources)
    made = mien.pack(
        loaded, bytes=o.bytes_of(byte_count), max_error=max_error, ktx2=ktx2, lock=lock or (), saliency=saliency,
        strength=strength, table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    results.files |= encode(made, output)
    row = {"file": str(output), "bytes": len(results.files[output]), "triangles": made.triangle_count}
    row["texture_bytes"] = sum(map(len, made.images))
    if report:
        results.report_comparison(mien.compare(loaded, made, landmarks=landmarks, table=table))
    results.show(list(row), [row])
    before = total_bytes(loaded.sources)
    results.finish({**row, "source_bytes": before}, as_json, f"{row['bytes']:,} bytes, from {before:,}.")
