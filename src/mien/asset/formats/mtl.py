"""Wavefront MTL material libraries."""

import re
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from mien.asset.formats.build import Builder
from mien.asset.formats.linked import find_linked, plain_name, read_texture, texture_path, warn_unread
from mien.asset.formats.root import Root
from mien.asset.material import material_of, texture_image
from mien.asset.model import Asset, Json
from mien.errors import InputError, warn
from mien.io.files import read_text
from mien.io.images import decode_image, encode_image

_LARGEST = 1e9
_OPTION = re.compile(
    r"-(?:(?P<name>[ost]|mm)(?P<numbers>(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3})"
    r"|(?:blend[uv]|bm|boost|cc|clamp|imfchan|texres|type|colorspace)\s+\S+)\s+",
    re.IGNORECASE,
)


class Library:
    """The materials that an OBJ file can name. Each is added to the builder on its first use."""

    def __init__(self, builder: Builder, owner: Path, references: list[str]) -> None:
        self._builder = builder
        self._entries: dict[str, tuple[Path, dict[str, str]]] = {}
        self._added: dict[str, int] = {}
        self._texture = cache(partial(read_texture, sources=builder.sources))  # many materials may share one
        paths: dict[Path | None, None] = {}
        for reference in dict.fromkeys(references):
            find = partial(find_linked, owner.parent, root=(root := Root(owner.parent)))
            found = [whole] if (whole := find(reference)) else list(map(find, dict.fromkeys(reference.split())))
            if not any(found):  # an OBJ and its MTL are often renamed together
                found = [find(owner.stem + ".mtl")]
            warn_unread(owner, f"material library {reference[:200]!r}", root, next(filter(None, found), None))
            paths |= dict.fromkeys(found)
        for path in filter(None, paths):
            self._read(path)
        self._spellings = {name.casefold(): name for name in reversed(self._entries)}

    def _read(self, path: Path) -> None:
        self._builder.sources.append(path)
        try:
            text = read_text(path)
        except InputError as error:
            return warn(f"{error}; going on without these materials")
        entry: dict[str, str] = {}
        for key, value in re.findall(r"^[ \t]*(\w+)(.*)", "\n".join(text.splitlines()), re.M):
            value = value.strip(" \t")
            if key.lower() == "newmtl":
                self._entries[value] = path, (entry := {})
            entry[key.lower()] = value

    def material(self, name: str, plain: tuple[float, ...]) -> int:
        """The material's number. `plain` is its colour if the library gives none."""
        if not name and len(self._entries) == 1:  # scanners often leave out `usemtl`
            (name,) = self._entries
        if name not in self._added:
            known = name if name in self._entries else self._spellings.get(name.casefold())
            if known is None:
                self._added[name] = self._builder.material(name or "default", plain)
            else:
                self._added[name] = self._convert(known, *self._entries[known], plain)
        return self._added[name]

    def _convert(self, name: str, path: Path, entry: dict[str, str], plain: tuple[float, ...]) -> int:
        def image(*keys: str) -> bytes | None:
            given = next((entry[key] for key in keys if entry.get(key)), None)
            return self._texture(path, _split_options(given)[0]) if given else None

        colour_map, alpha_map, normal_map = image("map_kd"), image("map_d"), image("norm", "map_bump", "bump")
        colour = np.resize(_numbers(entry.get("kd", "")) or plain[:3], 3)
        if entry.get("map_kd"):  # ignore Kd: beside a map, exporters leave any value there, even black
            colour = np.array((1, 1, 1) if colour_map else plain[:3])
        opacity = (_numbers(entry.get("d", "")) or [1])[0] or 1  # 0 comes from exporters that invert it
        other: Json = {"alphaMode": "BLEND"} if opacity < 1 else {}
        if alpha_map:
            colour_map, other = with_alpha(colour_map, alpha_map), {"alphaMode": "MASK"}
        if normal_map and ("norm" in entry or holds_normals(normal_map)):
            other["normalTexture"] = self._builder.texture(normal_map)
        if (glow := image("map_ke")) or any(_numbers(entry.get("ke", ""))):
            factor = np.clip(np.resize(1 if glow else _numbers(entry["ke"]), 3), 0, 1).tolist()
            other |= {"emissiveFactor": factor} | ({"emissiveTexture": self._builder.texture(glow)} if glow else {})
        shine = _numbers(entry.get("ns", ""))
        roughness = _numbers(entry.get("pr", "")) or ([(2 / (max(shine[0], 0) + 2)) ** 0.25] if shine else [0.7])
        index = self._builder.material(
            name, (*colour, opacity), colour_map, float(np.clip(roughness[0], 0, 1)), **other
        )
        if colour_map and (moved := _split_options(entry.get("map_kd", ""))[1]):
            self._builder.move_texture(index, moved)
        return index


def _numbers(text: str) -> list[float]:
    words = re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d\d?)?", text.replace(",", "."))
    return [min(max(float(word), -_LARGEST), _LARGEST) for word in words]


def _split_options(statement: str) -> tuple[str, Json]:
    """A map's file name, and its scale and offset as a glTF texture transform if it has any."""
    given = {"s": [1.0, 1.0], "o": [0.0, 0.0]}
    while match := _OPTION.match(statement):
        if match["name"] in given:
            given[match["name"]] = [*_numbers(match["numbers"]), *given[match["name"]][1:] * 2][:2]
        statement = statement[match.end() :]
    (su, sv), (ou, ov) = given["s"], given["o"]
    moved = (su, sv, ou, ov) != (1, 1, 0, 0)
    return statement, {"scale": [su, sv], "offset": [ou, 1 - sv - ov]} if moved else {}


def holds_normals(image: bytes) -> bool:
    """Exporters put both height maps and normal maps under `bump`; only the latter are blue."""
    red, _, blue, _ = decode_image(image).mean(axis=(0, 1))
    return bool(blue > red + 50)


def with_alpha(colour_map: bytes | None, alpha_map: bytes) -> bytes:
    """Combine the colours of `colour_map` with the alpha of `alpha_map`, or with its grey values if it is opaque."""
    mask = decode_image(alpha_map)
    pixels = decode_image(colour_map) if colour_map else np.full_like(mask, 255)
    alpha = mask[..., 3] if mask[..., 3].min() < 255 or alpha_map == colour_map else mask[..., 0]
    pixels[..., 3] = cv2.resize(np.ascontiguousarray(alpha), pixels.shape[1::-1])
    return encode_image(pixels)


def encode_mtl(asset: Asset, path: Path) -> tuple[dict[Path, bytes], dict[int | None, str]]:
    """The library and its textures, and each material's name in it. No files if no part has a material."""
    names: dict[int | None, str] = {}
    if all(part.material is None for part in asset.parts):
        return {}, names
    textures: dict[bytes, Path] = {}
    lines = []
    for index in dict.fromkeys(part.material for part in asset.parts):
        material = material_of(asset, index)
        entry = {} if index is None else asset.document["materials"][index]
        name = plain_name(str(entry.get("name") or "material"))
        names[index] = f"{name}.{index}" if name in names.values() else name
        lines += [f"newmtl {names[index]}", "Kd {:.6g} {:.6g} {:.6g}".format(*material.colour)]
        lines.append(f"Pr {entry.get('pbrMetallicRoughness', {}).get('roughnessFactor', 1):.6g}")
        if material.cutoff > 0:
            lines.append(f"d {material.colour[3]:.6g}")
        maps = {
            "map_Kd": material.image,
            "map_d": material.image if material.cutoff > 0 else None,
            "norm": texture_image(asset, entry.get("normalTexture")),
            "map_Ke": texture_image(asset, entry.get("emissiveTexture")),
        }
        for key, image in maps.items():
            if image is not None:
                lines.append(f"{key} {textures.setdefault(image, texture_path(path, len(textures), image)).name}")
    files = {file: image for image, file in textures.items()}
    return {**files, path: "\n".join([*lines, ""]).encode()}, names
