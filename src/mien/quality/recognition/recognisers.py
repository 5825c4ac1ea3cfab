"""Loads and runs face recognisers: a local ONNX file, one from Hugging Face, ordinal contrast, or any function."""

import hashlib
import marshal
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Array
from mien.errors import InputError, about
from mien.face.measures.contrast_map import contrast_descriptor
from mien.face.photo_fit.networks import Crop, mark
from mien.io.files import PathLike, read_bytes
from mien.io.images import shrunk

Recogniser = Callable[[Array], ArrayLike]  # from (H, W, 3) uint8 RGB

DEFAULT = "opencv/face_recognition_sface"
CONTRAST = "contrast"
SIDE = 112
# Where ArcFace, SFace and similar networks expect the eyes, the nose's tip and the mouth's corners, image left first.
TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
# What to subtract from a pixel's bytes, and divide them by.
RANGES: dict[str, tuple[Any, Any]] = {
    "0..255": (0, 1),
    "0..1": (0, 255),
    "-1..1": (127.5, 127.5),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
_LANDMARKS = ((33, 133), (362, 263), (4, 4), (61, 61), (291, 291))  # each pair's midpoint is a template point
_REARRANGING, _SCALING = ("Identity", "Cast", "Transpose"), ("Sub", "Add", "Mul", "Div")
_lock = threading.Lock()  # an OpenCV network keeps its input as state, and a Dask worker has several threads


@dataclass(frozen=True)
class Network:
    """An ONNX recogniser, run by OpenCV. It pickles as its path, and loads once in each process."""

    path: Path
    digest: str
    side: int
    channels_first: bool
    input_range: str
    bgr: bool

    def __call__(self, face: Array) -> Array:
        shift, scale = RANGES[self.input_range]
        pixels = ((shrunk(face, (self.side, self.side)) - np.float32(shift)) / np.float32(scale))[None]
        pixels = pixels[..., ::-1] if self.bgr else pixels
        try:
            with _lock:
                network = _loaded(self.path, self.digest)
                network.setInput(np.ascontiguousarray(pixels.transpose(0, 3, 1, 2) if self.channels_first else pixels))
                outputs = network.forward(network.getUnconnectedOutLayersNames())
                return max(outputs, key=np.size).copy()  # some networks also give the vector's length
        except cv2.error as error:
            cause = " ".join(str(getattr(error, "err", "") or error).split())[:120]
            raise InputError(f"OpenCV cannot run it ({cause}); give `mien.quality.pairs` a function") from error


@lru_cache(maxsize=1)
def _loaded(path: Path, digest: str) -> Any:
    """`digest` is part of the cache's key, so a file that has changed is loaded again."""
    return cv2.dnn.readNetFromONNX(np.frombuffer(read_bytes(path), np.uint8))


def contrast(face: Array) -> Array:
    """The ordinal contrast descriptor of a face that is cropped as for ArcFace. `embed` prefers the whole photo."""
    height, width = face.shape[:2]
    rough = mark(face, Crop(width / 2, 0.57 * height, 1.35 * height))  # where the template puts the face
    return contrast_descriptor(face, mark(face, rough.crop()).points)


def load_recogniser(given: PathLike | Recogniser, *, input_range: str = "auto", bgr: bool = False) -> Recogniser:
    """`given` is a function, "contrast", an ONNX file, or a Hugging Face name as OWNER/NAME[/FILE.onnx].

    If `input_range` is "auto", a network whose first step scales its input gets values from 0 to 255,
    as SFace does. Any other gets values from −1 to 1, as ArcFace does.
    """
    if callable(given):
        return given
    if input_range not in ("auto", *RANGES):
        raise InputError(f"there is no input range {input_range!r}; choose auto, {', '.join(RANGES)}")
    if given == CONTRAST:
        return contrast
    with about(given):
        path = _from_hub(given) if isinstance(given, str) and _is_hub_name(given) else Path(given)
        side, channels_first, scales = _inspect(data := read_bytes(path))
        if input_range == "auto":
            input_range = "0..255" if scales else "-1..1"
        network = Network(path.absolute(), hashlib.sha256(data).hexdigest(), side, channels_first, input_range, bgr)
        network(np.zeros((side, side, 3), np.uint8))  # fail now, and not once for each photo
    return network


def fingerprint(recogniser: Recogniser | None) -> str:
    """Identifies the recogniser that made stored vectors.

    A function's name stays the same when it is edited or given other weights. So it is identified by its code, and by
    the vector that it returns for a fixed picture.
    """
    if isinstance(recogniser, Network):
        return f"{recogniser.digest} {recogniser.input_range} {recogniser.bgr}"
    if recogniser is None or recogniser is contrast:
        return CONTRAST * bool(recogniser)
    code = getattr(recogniser, "__code__", None) or getattr(type(recogniser).__call__, "__code__", None)
    probe = shrunk(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8), (SIDE, SIDE))
    try:
        answer = np.asarray(recogniser(probe), np.float32).tobytes()
    except Exception as error:  # a function that looks for a face finds none there
        answer = type(error).__name__.encode()
    return hashlib.sha256(marshal.dumps(code, 2) + answer).hexdigest()


def template_points(landmarks: Array) -> Array:
    """The (5, 2) points that correspond to `TEMPLATE`, from the 468 landmarks."""
    return landmarks[np.array(_LANDMARKS), :2].mean(axis=1)


def aligned(image: Array, points: Array, side: int = SIDE) -> Array:
    """The face rotated, scaled and cropped so that its (5, 2) `points` lie nearest to the template's."""
    # With points as complex numbers, the least-squares rotation and scale are a single factor.
    source, target = (points - 0.5) @ (1, 1j), (TEMPLATE + 0.5) @ (1, 1j) * side / SIDE
    turn = np.vdot(source - source.mean(), target - target.mean()) / np.sum(np.abs(source - source.mean()) ** 2)
    finer = int(np.clip(round(1 / abs(turn)), 1, 8))  # a large face is averaged down, so that it does not alias
    turn, shift = finer * turn, finer * (target.mean() - turn * source.mean()) - (0.5 + 0.5j)
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return shrunk(cv2.warpAffine(image, matrix, (finer * side, finer * side)), (side, side))


def embed(recogniser: Recogniser, image: Array, landmarks: Array | None, points: Array | None = None) -> Array:
    """The unit vector of the face at the 468 `landmarks`, or without them of the whole image.

    The face is aligned by the (5, 2) `points`. By default they are taken from the landmarks.
    """
    if landmarks is None:
        found = recogniser(image)
    elif recogniser is contrast:
        found = contrast_descriptor(image, landmarks)
    else:
        side = recogniser.side if isinstance(recogniser, Network) else SIDE
        found = recogniser(aligned(image, template_points(landmarks) if points is None else points, side))
    vector = np.asarray(found, np.float64).ravel()
    if len(vector) < 2 or not 0 < (length := np.linalg.norm(vector)) < np.inf:
        raise InputError("the recogniser gave no vector for it, or one of zeros or NaN")
    return (vector / length).astype(np.float32)


def _is_hub_name(name: str) -> bool:
    """A mistyped path must not be sent to the hub, so a name that starts with a local folder does not count."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.onnx)(/.+\.onnx)?", name)) and (
        name == DEFAULT or not Path(name.partition("/")[0]).exists()
    )


def _from_hub(name: str) -> Path:
    """Only the model is fetched, into the hub's own cache; nothing of the user's is sent."""
    import huggingface_hub as hub

    owner, model, *inside = name.split("/", 2)
    repository = f"{owner}/{model}"
    try:
        files = inside or (["face_recognition_sface_2021dec.onnx"] if name == DEFAULT else [])
        files = files or [file for file in hub.list_repo_files(repository) if file.endswith(".onnx")]
        if len(files) != 1:
            raise InputError(
                f"holds {len(files)} ONNX files" + "".join(f"; name one, as in {name}/{f}" for f in files[:1])
            )
        return Path(hub.hf_hub_download(repository, files[0]))
    except InputError:
        raise
    except Exception as error:  # the hub's failures come from whichever HTTP library its version uses
        cause = f"is no file here, and the Hugging Face hub did not give it ({type(error).__name__})"
        raise InputError(f"{cause}; download an ONNX file and name that as the recogniser") from error


def _inspect(data: bytes) -> tuple[int, bool, bool]:
    """The input's side, whether its channels come first, and whether the network scales it."""
    import onnx

    try:
        graph = onnx.load_model_from_string(data).graph
    except Exception as error:  # protobuf raises it, and we do not depend on protobuf directly
        raise InputError("is not an ONNX file; export the recogniser as one") from error
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [source for source in graph.input if source.name not in weights]
    shape = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
    channels_first = shape[1:2] == [3]
    sides = shape[2:] if channels_first else shape[1:3]
    if len(shape) != 4 or 3 not in shape[1::2] or sides[0] != sides[1] or sides[0] > 1024:
        raise InputError("is no face recogniser: it must take one square colour image, such as 1×3×112×112")
    value = inputs[0].name
    for node in graph.node:
        if value in node.input:
            if node.op_type not in _REARRANGING:
                return sides[0] or SIDE, channels_first, node.op_type in _SCALING
            value = node.output[0]
    return sides[0] or SIDE, channels_first, False
