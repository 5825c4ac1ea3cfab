"""The colour of each sample: textures, normal maps, lamps and blending."""

import math
from typing import NamedTuple

from mien.arrays import Array
from mien.geometry.vectors import Vector, add, blend, cross, dot, row, scale, sub, unit
from mien.render.raster import Corners, Drawable, uv_at
from mien.render.texture import mip_level, sample
from mien.runtime.jit import helper, kernel, real

SHININESS = 32


class Frames(NamedTuple):
    """What shading needs of each vertex, besides a `Drawable`. See `Surface` for the arrays."""

    positions: Array
    normals: Array
    normal_uv: Array
    tangents: Array  # empty if the surface has none


class Lighting(NamedTuple):
    lamps: Array  # (L, 4) the direction to each lamp, and its strength
    halfway: Array  # (L, 3) the Blinn–Phong half vector of each lamp
    ambient: float
    gloss: float


@helper
def _tangent_frame(frames: Frames, corners: Corners, at: Vector, normal: Vector) -> tuple[Vector, Vector]:
    """The tangent and bitangent for a normal map. If the mesh has no tangents, they follow the UVs (Schüler 2006)."""
    i, j, k = corners
    positions, _, uv, tangents = frames
    if len(tangents) and tangents[i, 3] != 0:
        tangent = unit(blend(row(tangents, i), row(tangents, j), row(tangents, k), at))
        return tangent, scale(cross(normal, tangent), tangents[i, 3])
    to_j = cross(sub(row(positions, k), row(positions, i)), normal)
    to_k = cross(normal, sub(row(positions, j), row(positions, i)))
    across = add(scale(to_j, uv[j, 0] - uv[i, 0]), scale(to_k, uv[k, 0] - uv[i, 0]))
    down = add(scale(to_j, uv[j, 1] - uv[i, 1]), scale(to_k, uv[k, 1] - uv[i, 1]))
    size = 1 / math.sqrt(max(dot(across, across), dot(down, down)) + 1e-300)
    return scale(across, size), scale(down, -size)


@helper
def _lit(albedo: Vector, normal: Vector, lighting: Lighting) -> Vector:
    lamps, halfway, diffuse, gloss = lighting
    shine = 0.0
    for lamp in range(len(lamps)):
        facing = lamps[lamp, 3] * max(dot(normal, row(lamps, lamp)), 0.0)
        diffuse += facing
        shine += gloss * facing * max(dot(normal, row(halfway, lamp)), 0.0) ** SHININESS
    return add(scale(albedo, diffuse), (shine, shine, shine))


@kernel
def shade(
    first: int, last: int, mesh: Drawable, frames: Frames, view: tuple[Array, Array, Array], lighting: Lighting,
    over: bool, total: Array,
) -> None:  # fmt: skip
    """Write linear, premultiplied RGBA into `total` (H, W, 4). With `over`, blend it over what is there."""
    triangles, pieces, uv, colours, materials = mesh
    clip, ids, weights = view
    normals = frames.normals
    current, level, normal_level, side = -1, 0.0, 0.0, 1.0
    for y in range(first, last):
        for x in range(ids.shape[1]):
            t = ids[y, x]
            if t < 0:
                if not over:
                    total[y, x, 0] = total[y, x, 1] = total[y, x, 2] = total[y, x, 3] = 0
                continue
            corners = i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            material = materials.records[pieces[t]]
            if t != current:
                current, level = t, mip_level(materials, pieces[t], clip, uv, i, j, k)
                side = -1.0 if dot(row(clip, i), cross(row(clip, j), row(clip, k))) > 0 else 1.0
                if material.normal_map:
                    normal_level = mip_level(materials, material.normal_map, clip, frames.normal_uv, i, j, k)
            at = real(weights[y, x, 0]), real(weights[y, x, 1]), real(weights[y, x, 2])
            u, v = uv_at(uv, corners, at)
            texel = sample(materials, pieces[t], u, v, level)
            tint = blend(row(colours, i), row(colours, j), row(colours, k), at)
            colour = texel[0] * tint[0], texel[1] * tint[1], texel[2] * tint[2]
            if not material.unlit:
                normal = unit(blend(row(normals, i), row(normals, j), row(normals, k), at))
                if material.normal_map:
                    u, v = uv_at(frames.normal_uv, corners, at)
                    red, green, blue, _ = sample(materials, material.normal_map, u, v, normal_level)
                    right, up = _tangent_frame(frames, corners, at, normal)
                    tilt = add(scale(right, 2 * red - 1), scale(up, 2 * green - 1))
                    normal = unit(add(scale(tilt, material.normal_scale), scale(normal, 2 * blue - 1)))
                colour = _lit(colour, scale(normal, side), lighting)
            alpha = texel[3] * dot(at, (colours[i, 3], colours[j, 3], colours[k, 3])) if over else 1.0
            for channel, value in enumerate((colour[0], colour[1], colour[2], 1.0)):
                total[y, x, channel] = total[y, x, channel] + alpha * (value - total[y, x, channel]) if over else value
