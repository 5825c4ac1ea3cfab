"""The public functions that show what the optimizer steers by: `landmarks`, `faces` and `saliency`."""

from dataclasses import replace
from pathlib import Path

from mien.asset import flatten, load
from mien.asset.formats.dispatch import AssetLike
from mien.errors import about
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.detection import MOST_FACES, LandmarksLike, faces_of, landmark_path
from mien.face.landmarks.landmark_file import encode_landmarks
from mien.face.landmarks.points import Face
from mien.face.landmarks.preview import PREVIEW_ENDINGS, encode_preview
from mien.io.files import PathLike
from mien.optimizer.comparison import Comparison
from mien.optimizer.writing import add_report
from mien.perception.facemap.saliency_map import Saliency, table_for
from mien.perception.painted import ENDINGS, encode_saliency
from mien.web.reports.outputs import Outputs


def landmarks(
    asset: AssetLike, *, landmarks: LandmarksLike = None, output: PathLike | None = None,
    preview: PathLike | None = None, report: PathLike | None = None,
) -> Face:  # fmt: skip
    """Find the face on an asset, with the 32 points of the FaceMap study and 468 dense landmarks.

    Parameters
    ----------
    asset : Asset or path
        A head, a bust or a whole body, with any axes and units.
    landmarks : path, mapping, Face or a list of them, optional
        Use these points instead of searching: a landmark file, or points by name in world coordinates. They are kept
        exactly. Four points are enough, and the fitted head model supplies the rest. A list has one item for each face.
    output : path, optional
        A .json file for the landmarks of the face. You can correct it and pass it back as `landmarks`.
    preview : path, optional
        A .png or .jpg file that shows the landmarks on the asset from three sides.
    report : path, optional
        An HTML page that shows the asset with its landmarks and its saliency map.

    Returns
    -------
    Face
        The first face that is found, in the asset's world coordinates. `faces` finds all of them.

    Raises
    ------
    NoFaceError
        If no face is found.
    InputError
        If the asset cannot be read, or the given landmarks do not fit it.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    return _find_and_write(asset, landmarks, output, preview, report, most=1)[0]


def faces(
    asset: AssetLike, *, landmarks: LandmarksLike = None, output: PathLike | None = None,
    preview: PathLike | None = None, report: PathLike | None = None,
) -> list[Face]:  # fmt: skip
    """Find every face on an asset, up to 16.

    Parameters
    ----------
    asset : Asset or path
        A head, a bust or a whole body, with any axes and units.
    landmarks : path, mapping, Face or a list of them, optional
        Use these points instead of searching: a landmark file, or points by name in world coordinates. They are kept
        exactly. Four points are enough, and the fitted head model supplies the rest. A list has one item for each face.
    output : path, optional
        A .json file for the landmarks of all the faces. You can correct it and pass it back as `landmarks`.
    preview : path, optional
        A .png or .jpg file that shows the landmarks on the asset from three sides.
    report : path, optional
        An HTML page that shows the asset with its landmarks and its saliency map.

    Returns
    -------
    list of Face
        The first is the one that `landmarks` returns.

    Raises
    ------
    NoFaceError
        If no face is found.
    InputError
        If the asset cannot be read, or the given landmarks do not fit it.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    return _find_and_write(asset, landmarks, output, preview, report, most=MOST_FACES)


def _find_and_write(
    asset: AssetLike,
    given: LandmarksLike,
    output: PathLike | None,
    preview: PathLike | None,
    report: PathLike | None,
    *,
    most: int,
) -> list[Face]:
    outputs = Outputs(output, endings=(".json",), report=report, inputs=[landmark_path(given)])
    picture = Path(preview) if preview else None
    outputs.reserve(picture, PREVIEW_ENDINGS)
    asset = load(asset)
    outputs.protect(asset.sources)
    with about(asset.file):
        surface = flatten(asset)
        found = faces_of(surface, given, most)
    if outputs.output:
        outputs.files[outputs.output] = encode_landmarks(*found)
    if picture:
        outputs.files[picture] = encode_preview(surface, found, picture)
    if report:
        maps = Saliency.of(Anatomy(asset, surface, found), table_for("overall", None), "overall")
        add_report(outputs, Comparison(maps, []))
    outputs.write()
    return list(found)


def saliency(
    asset: AssetLike, *, kind: str = "overall", landmarks: LandmarksLike = None, table: PathLike | None = None,
    output: PathLike | None = None, size: int = 1024, report: PathLike | None = None,
) -> Saliency:  # fmt: skip
    """Map how visible a distortion is at each vertex of an asset (FaceMap; Jiang et al. 2024).

    Parameters
    ----------
    asset : Asset or path
        A head, a bust or a whole body, with any axes and units.
    kind : str, default "overall"
        The distortion whose map is `values`: "smoothing", "noise", "simplification", "compression", "blur" or
        "overall".
    landmarks : path, mapping, Face or a list of them, optional
        Use these points instead of searching for the faces. See `mien.landmarks`.
    table : path, optional
        A CSV file of JODs with a row for each landmark and a column for each kind. The default is FaceMap's.
    output : path, optional
        Write the map to this file, as `save_saliency` does.
    size : int, default 1024
        The side of a .png `output` in pixels, from 16 to 8192.
    report : path, optional
        An HTML page that shows the asset with its landmarks and its saliency map.

    Returns
    -------
    Saliency
        The maps of all the table's kinds, in JOD.

    Raises
    ------
    NoFaceError
        If no face is found.
    InputError
        If the asset, the landmarks or the table cannot be used, or the table has no such `kind`.
    OutputError
        If `output` cannot be written, or would replace an input.
    """
    outputs = Outputs(output, endings=ENDINGS, report=report, inputs=[landmark_path(landmarks), table])
    columns = table_for(kind, table)
    asset = load(asset)
    outputs.protect(asset.sources)
    with about(asset.file):
        surface = flatten(asset)
        result = Saliency.of(Anatomy(asset, surface, faces_of(surface, landmarks)), columns, kind)
    if outputs.output:
        outputs.files |= encode_saliency(result, outputs.output, size)
    add_report(outputs, Comparison(result, []))
    return replace(result, files=tuple(outputs.write()))
