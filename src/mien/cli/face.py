"""The commands that find the face and map its saliency."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.results import Results


def landmarks(
    asset: o.AssetFile,
    output: Annotated[Path | None, o.output("FILE.json", "Write them, and do not print them.")] = None,
    preview: Annotated[Path | None, Option(metavar="FILE.png", help="Draw them on the asset from three sides.")] = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Find the face and its 32 study points."""
    import numpy as np

    import mien
    from mien.asset import flatten
    from mien.face.landmarks import landmark_file
    from mien.face.landmarks import preview as drawing
    from mien.io.images import encode_image

    results = Results(output, endings=(".json",), report=report, inputs=[landmarks])
    results.reserve(preview, (".png", ".jpg", ".jpeg"))
    results.protect((loaded := mien.load(asset)).sources)
    faces = mien.faces(loaded, landmarks=landmarks)
    if output:
        results.files[output] = landmark_file.encode_landmarks(*faces)
    if preview:
        kind = "PNG" if preview.suffix.lower() == ".png" else "JPEG"
        results.files[preview] = encode_image(
            np.vstack([drawing.preview(flatten(loaded), face) for face in faces]), kind
        )
    if report:
        from mien.optimizer.comparison import Comparison

        results.report_comparison(Comparison(mien.saliency(loaded, landmarks=faces), ()))
    found = "; ".join(f"eyes {face.eye_distance:.4g} apart, confidence {face.confidence:.2f}" for face in faces)
    which = f"{len(faces)} faces" if faces[1:] else "the face"
    results.finish(landmark_file.describe(*faces), as_json or not results.files, f"Found {which}: {found}.")


def saliency(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb or .ply for vertex colours, .png for UV space, .npy for values.")],
    kind: o.Kind = "overall",
    size: Annotated[int, Option(metavar="PX", help="The side of a .png.")] = 1024,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Map how visible a distortion is at each place."""
    import mien
    from mien.perception.painted import ENDINGS, encode_saliency

    results = Results(output, endings=ENDINGS, report=report, inputs=[asset, landmarks, table])
    maps = mien.saliency(asset, kind=kind, landmarks=landmarks, table=table)
    results.protect(maps.asset.sources)
    results.files |= encode_saliency(maps, output, size)
    if report:
        from mien.optimizer.comparison import Comparison

        results.report_comparison(Comparison(maps, ()))
    low, high = float(maps.values.min()), float(maps.values.max())
    result = {"files": list(map(str, results.files)), "kind": kind, "min": low, "max": high, "white": maps.peak}
    results.finish(result, as_json, f"The {kind} map runs from {low:.2f} to {high:.2f} JOD.")
