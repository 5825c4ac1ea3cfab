"""The commands that find the face and map its saliency."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import show


def landmarks(
    asset: o.AssetFile,
    output: Annotated[
        Path | None, o.output("FILE.json", "Write the landmarks to this file instead of printing them.")
    ] = None,
    preview: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw the landmarks on the asset, seen from three sides.")
    ] = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Find the face and its 32 study points."""
    import mien
    from mien.face.landmarks.landmark_file import describe

    _check_report(report)
    loaded = mien.load(asset) if report else asset
    faces = mien.faces(loaded, landmarks=landmarks, output=output, preview=preview)
    if report:
        mien.compare(loaded, kind="overall", landmarks=faces, report=report)
    written = [file for file in (output, preview, report) if file]
    found = "; ".join(f"eyes {face.eye_distance:.4g} apart, confidence {face.confidence:.2f}" for face in faces)
    which = f"{len(faces)} faces" if faces[1:] else "the face"
    show(describe(*faces), as_json or not written, f"Found {which}: {found}.", written=written)


def saliency(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb or .ply for vertex colours, .png for UV space, .npy for values.")],
    kind: o.Kind = "overall",
    size: Annotated[int, Option(metavar="PX", help="The width and height of a .png output.")] = 1024,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Map how visible a distortion is at each place."""
    import mien

    _check_report(report)
    maps = mien.saliency(asset, kind=kind, landmarks=landmarks, table=table, output=output, size=size)
    if report:
        mien.compare(maps.asset, kind=kind, landmarks=maps.anatomy.faces, table=table, report=report)
    written = [str(file) for file in (*maps.files, report) if file]
    low, high = float(maps.values.min()), float(maps.values.max())
    result = {"files": written, "kind": kind, "min": low, "max": high, "white": maps.peak}
    show(result, as_json, f"The {kind} map runs from {low:.2f} to {high:.2f} JOD.", written=written)


def _check_report(report: Path | None) -> None:
    """Refuse a bad name before any other file is written.

    The page is that of `compare` with no candidates. It belongs to the optimizer, which the functions of these two
    commands cannot import, so the commands ask for it in a second call.
    """
    from mien.web.reports.outputs import Outputs

    Outputs(report=report)
