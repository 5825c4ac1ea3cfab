"""Reads the `transforms.json` of NeRF's synthetic scenes, Instant NGP and nerfstudio."""

from math import radians, tan
from pathlib import Path

import numpy as np
from scipy.linalg import polar

from mien.arrays import Array
from mien.asset.formats.root import Root
from mien.asset.model import Json
from mien.errors import InputError, about
from mien.io.tables.json_file import read_json
from mien.optimizer.splats.photos.calibration import CalibratedPhoto, Calibration, find_photo
from mien.optimizer.splats.photos.lens import LARGEST, Lens
from mien.optimizer.splats.photos.undistort import stored_size

NAMES = ("transforms.json", "transforms_train.json")
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2", "k5", "k6")  # nerfstudio's `distortion_params` has the first six
_OTHER_LENSES = ("latlong", "equirectangular", "ftheta_p0", "orthographic")  # Instant NGP's
_FROM_OPENGL = np.diag([1.0, -1, -1])


def read_transforms(path: Path, root: Root) -> Calibration:
    with about(path), np.errstate(all="ignore"):  # the results are checked
        try:
            return _read(read_json(path), path, root)
        except KeyError as error:
            raise InputError(
                f"lacks {error}; it is not a transforms.json of NeRF, Instant NGP or nerfstudio"
            ) from error
        except (TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
            raise InputError(f"holds a value of the wrong kind ({str(error)[:80]}); export it again") from error


def _read(document: Json, path: Path, root: Root) -> Calibration:
    photos, missing = [], []
    for frame in document["frames"]:
        settings, name = document | frame, frame["file_path"]
        sized = "w" in settings and "h" in settings
        # Without a size, lengths in pixels refer to the named file, so a reduced copy cannot replace it.
        photo = find_photo([path.parent], name, root, reduced=sized or not {"fl_x", "cx"} & settings.keys())
        mask = find_photo([path.parent], frame["mask_path"], root) if frame.get("mask_path") else None
        if photo is None or (frame.get("mask_path") and mask is None):
            missing.append(frame["mask_path"] if photo else name)
            continue
        size = (round(float(settings["w"])), round(float(settings["h"]))) if sized else stored_size(photo)
        photos.append(CalibratedPhoto(name, _view(settings), _lens(document, frame, size), photo, mask))
    return Calibration(photos, missing, (path,))


def _view(settings: Json) -> Array:
    """Return the world-to-camera matrix. Any transform that nerfstudio applied is undone, to get the first world."""
    pose = _matrix(settings["transform_matrix"])
    pose[:3, 3] /= float(settings.get("applied_scale", 1)) or 1
    pose = _matrix(np.linalg.solve(_matrix(settings.get("applied_transform", np.eye(4))), pose))
    rotation, stretch = polar(pose[:3, :3])
    if np.linalg.det(pose[:3, :3]) <= 0 or not np.abs(stretch / stretch[0, 0] - np.eye(3)).max() <= 0.01:
        raise InputError(f"the pose of {settings['file_path'][:80]!r} is mirrored or sheared; export it again")
    return _FROM_OPENGL @ rotation.T @ np.c_[np.eye(3), -pose[:3, 3]]


def _matrix(rows: object) -> Array:
    matrix = np.array(rows, float)
    if matrix.shape not in ((3, 4), (4, 4)) or not (np.abs(matrix) < LARGEST).all() or matrix[3:, :3].round(4).any():
        raise InputError("has a matrix that is not rows of four finite numbers with the shift last; export it again")
    return np.vstack([matrix[:3], (0, 0, 0, 1)])


def _lens(document: Json, frame: Json, size: tuple[int, int]) -> Lens:
    settings = document | frame
    model = "OPENCV_FISHEYE" if settings.get("is_fisheye") else str(settings.get("camera_model", "OPENCV")).upper()
    model = next((name for name in _OTHER_LENSES if settings.get(name, False) is not False), model)
    focal = _focal(frame, size) or _focal(document, size)
    if focal is None:
        raise InputError("gives no focal length; add fl_x or camera_angle_x")
    values = {"fx": focal[0], "fy": focal[1], "cx": size[0] / 2, "cy": size[1] / 2}
    values |= zip(_DISTORTION, settings.get("distortion_params", ()), strict=False)
    values |= {name: settings[name] for name in ("cx", "cy", *_DISTORTION) if name in settings}
    return Lens.of(model, size, {name: float(value) for name, value in values.items()})


def _focal(settings: Json, size: tuple[int, int]) -> tuple[float, float] | None:
    found = []
    for axis, side in zip("xy", size, strict=True):
        if f"fl_{axis}" in settings:
            found.append(float(settings[f"fl_{axis}"]))
        elif angle := float(settings.get(f"camera_angle_{axis}", 0)) or radians(float(settings.get(f"{axis}_fov", 0))):
            if not 0 < angle < np.pi:
                raise InputError(f"a camera's angle of view is {angle:.4g}; give camera_angle_{axis} in radians")
            found.append(side / 2 / tan(angle / 2))
    return (found[0], found[-1]) if found else None
