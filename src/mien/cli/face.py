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

    faces = mien.faces(asset, landmarks=landmarks, output=output, preview=preview, report=report)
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

    maps = mien.saliency(asset, kind=kind, landmarks=landmarks, table=table, output=output, size=size, report=report)
    written = list(map(str, maps.files))
    low, high = float(maps.values.min()), float(maps.values.max())
    result = {"files": written, "kind": kind, "min": low, "max": high, "white": maps.peak}
    show(result, as_json, f"The {kind} map runs from {low:.2f} to {high:.2f} JOD.", written=written)
