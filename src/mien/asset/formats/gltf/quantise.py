"""Rounds a part's arrays to a precision, in the forms that KHR_mesh_quantization and meshopt's filters allow.

Under meshopt, positions and UVs stay floats with short mantissas. So no node, skin or material has to undo a scale,
and extensions that we do not know still fit.
"""

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf.streams import Stored
from mien.asset.model import Precision

MANTISSA, LARGEST_EXPONENT = 2**23 - 1, 100  # the limits of meshopt's exponential filter
INTEGER_STEP = 8  # without meshopt, integers halve the size of positions, which is worth a step this much coarser


def exponential(values: Array, step: Array | float) -> Stored:
    """Floats as multiples of the power of two nearest to `step`, which is one number or an array of them.

    Mantissas are shifted into their highest bytes. The bytes below then never change, and cost almost nothing; as
    the sign's extension they would change at every zero crossing.
    """
    needed = np.ceil(np.log2(np.abs(values, dtype=float) / MANTISSA + 1e-38))
    exponents = np.clip(np.maximum(np.round(np.log2(step)), needed), 16 - LARGEST_EXPONENT, LARGEST_EXPONENT)
    mantissas = np.round(values * np.exp2(-exponents)).astype(np.int32)
    largest = np.abs(mantissas).max(initial=0)
    shift = 16 if largest < 2**7 else 8 if largest < 2**15 else 0
    words = ((mantissas << shift) & 0xFFFFFF) | ((exponents.astype(np.int32) - shift) << 24)
    decoded = (mantissas * np.exp2(exponents)).astype(np.float32)
    return Stored(decoded, filter="EXPONENTIAL", rows=np.ascontiguousarray(words, "<i4").view(np.uint8))


def matrices(values: Array, bits: int) -> Stored:
    """(N, 16) affine matrices by columns. Each 3×3 part keeps `bits` bits, and so do all translations together."""
    columns, steps = np.abs(values.reshape(-1, 4, 4).astype(float)), np.ones((len(values), 4, 4))
    steps[:, :3, :3] = columns[:, :3, :3].max(axis=(1, 2), keepdims=True) / 2**bits + 1e-30
    steps[:, 3, :3] = columns[:, 3, :3].max() / 2**bits + 1e-30
    return exponential(values, steps.reshape(-1, 16))


def fractions(values: Array, dtype: str) -> Stored:
    """As normalised integers."""
    return Stored(np.round(values * np.iinfo(dtype).max).astype(dtype), normalized=True)


def _octahedral(values: Array, bits: int) -> Stored:
    import meshopt

    padded = np.ascontiguousarray(np.pad(values, ((0, 0), (0, 4 - values.shape[1]))), np.float32)
    return fractions(values, "i1")._replace(filter="OCTAHEDRAL", rows=meshopt.encode_filter_oct(padded, 4, bits))


def _fitted(values: Array, step: float, *, signed: bool = True) -> Stored:
    """Without meshopt: as short integers if those are fine enough and reach far enough, and otherwise as floats."""
    low, high = values.min(), values.max()
    if -signed <= low and high <= 1 and step >= 2**-16:
        return fractions(values, "<i2" if signed else "<u2")
    if step >= 0.5 and max(-low, high) < 2**15 - 1:
        return Stored(np.round(values).astype("<i2"))
    return Stored(values)


def skin_weights(sets: list[Array]) -> list[Stored]:
    """As bytes that add up to exactly 255 over all of a vertex's sets."""
    weights = np.hstack(sets)
    whole = np.round(weights * 255).astype(int)
    whole[np.arange(len(whole)), weights.argmax(axis=1)] += np.where(weights.any(axis=1), 255 - whole.sum(axis=1), 0)
    return [Stored(own.astype(np.uint8), normalized=True) for own in np.hsplit(whole, len(sets))]


def attribute(name: str, values: Array, precision: Precision, step: Array, *, filters: bool) -> Stored:
    """`step` (V, 1) is that of positions, in the part's own units."""
    kind = name.partition("_")[0]
    if kind == "POSITION":
        return exponential(values, step) if filters else _fitted(values, INTEGER_STEP * step.min())
    if kind == "TEXCOORD":
        return exponential(values, precision.uv) if filters else _fitted(values, precision.uv, signed=False)
    if kind in ("NORMAL", "TANGENT"):
        return _octahedral(values, precision.normal_bits) if filters else fractions(values, "i1")
    # Colours are linear, so a byte would band the dark ones.
    return fractions(values, "<u2") if kind == "COLOR" else Stored(values)


def offsets(name: str, values: Array, precision: Precision, step: Array, *, filters: bool) -> Stored:
    """A morph target's array. Offsets under a threshold become zero, which costs next to nothing."""
    if not values.any():
        return Stored(values)
    reach = np.abs(values).max(axis=1, keepdims=True)
    if name == "POSITION":
        own = step.min() * precision.morph
        values = values * (reach >= own)
        if 0.5 <= own < 3 and reach.max() < 2**15 - 1:  # the part's own units are steps already
            return Stored(np.round(values).astype("i1" if reach.max() < 127 else "<i2"))
        return exponential(values, own) if filters else Stored(values)
    if name not in ("NORMAL", "TANGENT"):
        return Stored(values)
    values = values * (reach >= 0.7 * precision.morph_normal * step / step.min())
    if filters and (precision.morph_normal > 2**-6 or reach.max() > 1):
        return exponential(values, min(precision.morph_normal, 2**-3))
    return fractions(values, "i1") if reach.max() <= 1 else Stored(values)
