"""mien knows what people notice in a face. Names load on first use, so importing it costs nothing."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien import curate as curate
    from mien import expression as expression
    from mien import quality as quality
    from mien import shape as shape
    from mien import study as study
    from mien.asset import Asset as Asset
    from mien.asset import Part as Part
    from mien.asset import load as load
    from mien.asset import save as save
    from mien.asset.splats.formats import load_splats as load_splats
    from mien.asset.splats.model import Splats as Splats
    from mien.budget.comparison import compare as compare
    from mien.budget.demo import demo as demo
    from mien.budget.demo import demo_head as demo_head
    from mien.budget.folders import optimize_many as optimize_many
    from mien.budget.job import optimize as optimize
    from mien.budget.levels import lod as lod
    from mien.budget.levels import lod_chain as lod_chain
    from mien.budget.splats import splat as splat
    from mien.budget.textures import texture as texture
    from mien.errors import MienError as MienError
    from mien.errors import MienWarning as MienWarning
    from mien.face.find import landmarks as landmarks
    from mien.face.fit import fit_photo as fit_photo
    from mien.face.head import head_model as head_model
    from mien.face.models import load_head_model as load_head_model
    from mien.face.points import Face as Face
    from mien.perception.painted import save_saliency as save_saliency
    from mien.perception.spread import saliency as saliency

_HOMES = {
    "asset": ("Asset", "Part", "load", "save"),
    "asset.splats.formats": ("load_splats",),
    "asset.splats.model": ("Splats",),
    "budget.comparison": ("compare",),
    "budget.demo": ("demo", "demo_head"),
    "budget.folders": ("optimize_many",),
    "budget.job": ("optimize",),
    "budget.levels": ("lod", "lod_chain"),
    "budget.splats": ("splat",),
    "budget.textures": ("texture",),
    "errors": ("MienError", "MienWarning"),
    "face.find": ("landmarks",),
    "face.fit": ("fit_photo",),
    "face.models": ("load_head_model",),
    "face.head": ("head_model",),
    "face.points": ("Face",),
    "perception.painted": ("save_saliency",),
    "perception.spread": ("saliency",),
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES, groups=("curate", "expression", "quality", "shape", "study"))
