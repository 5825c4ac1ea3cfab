"""The public `saliency` function: finds the faces, spreads the table over them, and writes the map."""

from dataclasses import replace

from mien.asset import flatten, load
from mien.asset.formats.dispatch import AssetLike
from mien.errors import about
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.detection import LandmarksLike, faces_of, landmark_path
from mien.io.files import PathLike
from mien.perception.facemap.saliency_map import Saliency, table_for
from mien.perception.painted import ENDINGS, encode_saliency
from mien.web.reports.outputs import Outputs


def saliency(
    asset: AssetLike, *, kind: str = "overall", landmarks: LandmarksLike = None, table: PathLike | None = None,
    output: PathLike | None = None, size: int = 1024,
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
    outputs = Outputs(output, endings=ENDINGS, inputs=[landmark_path(landmarks), table])
    columns = table_for(kind, table)
    asset = load(asset)
    outputs.protect(asset.sources)
    with about(asset.file):
        surface = flatten(asset)
        result = Saliency.of(Anatomy(asset, surface, faces_of(surface, landmarks)), columns, kind)
    if outputs.output:
        outputs.files |= encode_saliency(result, outputs.output, size)
    return replace(result, files=tuple(outputs.write()))
