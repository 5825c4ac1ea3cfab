"""Loads a head model with the reader that suits its path."""

from pathlib import Path

from mien.asset.formats.dispatch import READERS
from mien.asset.formats.root import widened
from mien.errors import InputError, about
from mien.face.landmarks.detection import LandmarksLike
from mien.face.model.importers.assemble import assemble
from mien.face.model.importers.flame import read_flame
from mien.face.model.importers.folder import read_folder
from mien.face.model.importers.rig import read_rig
from mien.face.model.linear import HeadModel
from mien.io.files import PathLike


def load_head_model(path: PathLike, *, landmarks: LandmarksLike = None, root: PathLike | None = None) -> HeadModel:
    """Read a head model from your own files.

    Parameters
    ----------
    path : path
        A folder of OBJs in ICT-FaceKit's layout, a rig with morph targets, or FLAME's .pkl or .npz file.
    landmarks : path, mapping or Face, optional
        Points in the file's coordinates, to use instead of searching for the face. See `mien.landmarks`.
    root : path, optional
        A further folder under which linked files may be read. The default is the environment's `MIEN_ROOT`.

    Returns
    -------
    HeadModel
        The model in metres, facing +Z with +Y up, whatever the file's units and axes.

    Raises
    ------
    InputError
        If the files cannot be read, or are not a head model.
    NoFaceError
        If no face is found on the neutral mesh.
    """
    path = Path(path)
    with widened(root), about(path):
        if path.is_dir():
            source = read_folder(path)
        elif path.suffix.lower() in (".pkl", ".npz"):
            source = read_flame(path)
        elif path.suffix.lower() in READERS:
            source = read_rig(path)
        elif path.exists():
            raise InputError("is not a head model; give a folder of OBJs, a glTF rig, or FLAME's .pkl or .npz")
        else:
            raise InputError("no such file or folder")
        return assemble(source, landmarks)
