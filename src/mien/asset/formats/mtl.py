"""Wavefront MTL material libraries."""

import re
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from mien.asset.formats.build import Builder, Map
from mien.asset.formats.linked import find_linked, plain_name, read_texture, texture_path, warn_unread
from mien.asset.formats.mtl_layout import on_one_layout
from mien.asset.formats.root import Root
from mien.asset.material import Material, material_of
from mien.asset.model import Asset, Json
from mien.errors import InputError, warn
from mien.io.files import read_text
from mien.io.images import decode_image, encode_image

_LARGEST = 1e9
_NORMAL_KEYS = ("norm", "map_bump", "bump")
_OPTION = re.compile(
    r"-(?:(?P<name>[ost]|mm)(?P<numbers>(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3})"
    r"|(?P<key>blend[uv]|bm|boost|cc|clamp|imfchan|texres|type|colorspace)\s+(?P<word>\S+))\s+",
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
        def statement(*keys: str) -> tuple[str, dict[str, str]]:
            return _split_options(next((entry[key] for key in keys if entry.get(key)), ""))

        def image(*keys: str) -> Map | None:
            file, options = statement(*keys)
            return _placed(data, options) if file and (data := self._texture(path, file)) else None

        colour_map, alpha_map, normal_map = image("map_kd"), image("map_d"), image(*_NORMAL_KEYS)
        colour = np.resize(_numbers(entry.get("kd", "")) or plain[:3], 3)
        if entry.get("map_kd"):  # ignore Kd: beside a map, exporters leave any value there, even black
            colour = np.array((1, 1, 1) if colour_map else plain[:3])
        opacity = _opacity(entry)
        other: Json = {"alphaMode": "BLEND"} if opacity < 1 else {}
        if alpha_map:
            colour_map, other = with_alpha(colour_map, alpha_map, f"{path}: material {name!r}"), {"alphaMode": "MASK"}
        if normal_map and ("norm" in entry or holds_normals(normal_map.image)):
            strength = (_numbers(statement(*_NORMAL_KEYS)[1].get("bm", "")) or [1])[0]
            other["normalTexture"] = self._builder.texture(normal_map) | ({} if strength == 1 else {"scale": strength})
        if (glow := image("map_ke")) or any(_numbers(entry.get("ke", ""))):
            factor = np.clip(np.resize(1 if glow else _numbers(entry["ke"]), 3), 0, 1).tolist()
            other |= {"emissiveFactor": factor} | ({"emissiveTexture": self._builder.texture(glow)} if glow else {})
        shine = _numbers(entry.get("ns", ""))
        roughness = _numbers(entry.get("pr", "")) or ([(2 / (max(shine[0], 0) + 2)) ** 0.25] if shine else [0.7])
        return self._builder.material(name, (*colour, opacity), colour_map, float(np.clip(roughness[0], 0, 1)), **other)


def _numbers(text: str) -> list[float]:
    words = re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d\d?)?", text.replace(",", "."))
    return [min(max(float(word), -_LARGEST), _LARGEST) for word in words]


def _opacity(entry: dict[str, str]) -> float:
    """`d`, or else 1 - `Tr`. Some exporters invert either one, so a material is invisible only if both say so."""
    given = [*_numbers(entry.get("d", ""))[:1], *(1 - value for value in _numbers(entry.get("tr", ""))[:1])]
    return 0 if given == [0, 0] else next(iter(given), 1) or 1


def _split_options(statement: str) -> tuple[str, dict[str, str]]:
    """A map's file name, and the text of each of its options."""
    options = {}
    while match := _OPTION.match(statement):
        options[(match["name"] or match["key"]).lower()] = match["numbers"] or match["word"]
        statement = statement[match.end() :]
    return statement, options


def _placed(image: bytes, options: dict[str, str]) -> Map:
    su, sv, *_ = *_numbers(options.get("s", "")), 1, 1
    ou, ov, *_ = *_numbers(options.get("o", "")), 0, 0
    clamped = options.get("clamp", "").lower() == "on"
    return Map(image, clamped=(clamped, clamped), scale=(su, sv), offset=(ou, ov))


def holds_normals(image: bytes) -> bool:
    """Exporters put both height maps and normal maps under `bump`; only the latter are blue."""
    red, _, blue, _ = decode_image(image).mean(axis=(0, 1))
    return bool(blue > red + 50)


def with_alpha(colour_map: Map | None, alpha_map: Map, owner: str) -> Map:
    """Combine the colours of `colour_map` with the alpha of `alpha_map`, or with its grey values if it is opaque."""
    mask = decode_image(alpha_map.image)
    pixels = decode_image(colour_map.image) if colour_map else np.full_like(mask, 255)
    place = colour_map or alpha_map
    if alpha_map._replace(image=place.image, clamped=place.clamped) != place:
        warn(f"{owner} tiles or maps its opacity and its colour differently; the opacity follows the colour")
    is_same = colour_map and alpha_map.image == colour_map.image
    alpha = mask[..., 3] if mask[..., 3].min() < 255 or is_same else mask[..., 0]
    pixels[..., 3] = cv2.resize(np.ascontiguousarray(alpha), pixels.shape[1::-1])
    return place._replace(image=encode_image(pixels))


def encode_mtl(asset: Asset, path: Path) -> tuple[dict[Path, bytes], dict[int | None, str], dict[int | None, Material]]:
    """The library and its textures, each material's name in it, and the layout that its maps need.

    There are no files if no part has a material.
    """
    layouts: dict[int | None, Material] = {None: Material()}
    names: dict[int | None, str] = {}
    if all(part.material is None for part in asset.parts):
        return {}, names, layouts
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
        if material.cutoff > 0 and material.colour[3] == 0:
            lines.append("Tr 1")
        layouts[index], maps = on_one_layout(asset, index, f"{path}: material {name!r}")
        if material.cutoff > 0 and "map_Kd" in maps:
            maps["map_d"] = maps["map_Kd"]
        for key, (image, options) in maps.items():
            options += f"-bm {material.normal_scale:.6g} " if key == "norm" and material.normal_scale != 1 else ""
            file = textures.setdefault(image, texture_path(path, len(textures), image))
            lines.append(f"{key} {options}{file.name}")
    files = {file: image for image, file in textures.items()}
    return {**files, path: "\n".join([*lines, ""]).encode()}, names, layouts
