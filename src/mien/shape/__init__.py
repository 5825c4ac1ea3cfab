"""Face shape: a face space, correspondence, 3D from 2D, and what changes with an attribute. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.shape.autoencoder.model import load_model as load_model
    from mien.shape.autoencoder.training import train as train
    from mien.shape.disentangling import disentangle as disentangle
    from mien.shape.face_space import space as space
    from mien.shape.lifting import lift as lift
    from mien.shape.lifting import train_lift as train_lift
    from mien.shape.registering import register as register

_HOMES = {
    "autoencoder.model": ("load_model",),
    "autoencoder.training": ("train",),
    "disentangling": ("disentangle",),
    "face_space": ("space",),
    "lifting": ("lift", "train_lift"),
    "registering": ("register",),
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
