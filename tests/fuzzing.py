"""Small valid files of every format that we parse, ways to damage them, and what must hold of whatever is accepted.

An input is named by its target and a number. `scripts/fuzz.py` tries many, and `test_fuzz.py` the first few.
"""

import base64
import gzip
import io
import json
import pickle
import random
import re
import struct
import tempfile
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import DracoPy
import meshopt
import numpy as np
import scipy.sparse
from clips import write_clip
from meshes import asset_of, grid
from photo_sets import Shot, write_colmap, write_transforms
from splat_sets import scattered

import mien
from mien.asset import encode, flatten
from mien.asset.formats.gltf.container import split_container
from mien.asset.formats.splats.formats import encode_splats, holds_splats
from mien.asset.formats.splats.spz_container import unpack, zstd
from mien.asset.model import Accessor
from mien.curate.acceptability import model as judges
from mien.curate.acceptability.features import Features, Scaler
from mien.curate.acceptability.ratings import Ratings
from mien.curate.acceptability.training import described
from mien.errors import MienError
from mien.expression.reading import custom_model as custom
from mien.expression.reading import network
from mien.face.landmarks.landmark_file import read_landmarks
from mien.face.model.importers.flame import read_flame
from mien.io.images import encode_image
from mien.io.tables.json_file import read_json
from mien.io.tables.reading import read_table
from mien.io.video import Video
from mien.names import NAMES
from mien.optimizer.splats.photos import read_photos
from mien.render.pinhole import Pinhole
from mien.shape.autoencoder import model as autoencoders
from mien.shape.autoencoder.hierarchy import DEPTH, LENGTH, MeshLevel
from mien.shape.data.landmark_tables import read_landmark_table
from mien.shape.lifting.model import LiftModel, load_lift_model
from mien.study.analysis.trials import read_trials

INTEGERS = (0, 1, 2, 3, 4, 5, -1, -2, 127, 255, 256, 5121, 5125, 5126, 65535, 10**6, 10**8, 2**31 - 1, 2**32, 2**63)
FLOATS = (0.5, -0.5, 1e-30, 1e-320, 1e20, 3e38, -3e38, 1e300, float("inf"), float("nan"))
OTHERS = (
    None,
    True,
    "",
    "a",
    "VEC4",
    "MAT3",
    "\0",
    "\ud800",
    "data:",
    [],
    [0],
    [0, 0],
    [[]],
    {},
    {"index": 0},
    10**400,
)
WORDS = (*b'\n \r \t " , ; / \\ # - . = e \0 \xff \xef\xbb\xbf \xc2\xb2 list nan inf -inf 1e999 NA'.split(b" "), b" ")
NUMBER = re.compile(rb"-?\d+\.?\d*(?:e-?\d+)?")
POINTS, TRIANGLES = grid(2)
PICTURE = np.arange(12 * 16 * 3, dtype=np.uint8).reshape(12, 16, 3)


def attempt(target, number, folder):
    """Write one damaged input into `folder` and use it. Anything that this raises is a fault."""
    rng = random.Random(f"{target} {number}")
    use, files = rng.choice(seeds(target))
    files, main = dict(files), next(iter(files))
    for _ in range(rng.choice((1, 1, 1, 2, 3, 6))):
        name = main if rng.random() < 0.5 else rng.choice(list(files))
        files[name] = damaged(name, files[name], rng)
    try:
        run(use, files, folder)
    except MienError:
        return False
    return True


def run(use, files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)
        use(folder / next(iter(files)))


@cache
def seeds(target):
    """Pairs of a use and the files that it reads, the main one first."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        return list(TARGETS[target](Path(folder)))


def damaged(name, data, rng):
    """Mostly inside the container, so that its checksums and lengths stay right."""
    if rng.random() < 0.85:
        with suppress(Exception):  # an earlier round has broken the container
            if data.startswith(b"glTF"):
                document, binary = split_container(data)
                if rng.random() < 0.7:
                    return glb(_edited(document, rng), bytes(binary))
                return glb(document, _overwritten(bytes(binary), rng))
            if name.endswith((".json", ".gltf")):
                return json.dumps(_edited(json.loads(data), rng)).encode()
            if data.startswith(b"\x1f\x8b"):
                return gzip.compress(_spliced(gzip.decompress(data), rng), 1, mtime=0)
            if data.startswith(b"NGSP") and rng.random() < 0.5:
                header, tables, _ = unpack(data)
                return spz_4(header, [_spliced(t.tobytes(), rng) if rng.random() < 0.2 else t for t in tables])
            if data.startswith(b"PK"):
                return _in_zip(data, rng)
            if name.endswith(".ply") and rng.random() < 0.5:
                header, end, body = data.partition(b"end_header")
                return _reworded(header, rng) + end + body
    return _reworded(data, rng) if b"\0" not in data and rng.random() < 0.8 else _spliced(data, rng)


def _overwritten(data, rng):
    """Of the same length."""
    layout = rng.choice("<>") + rng.choice("BBHIIQffd")
    size = struct.calcsize(layout)
    at = rng.randrange(min(len(data), rng.choice((24, 200, 1 << 30))) or 1)
    at -= at % rng.choice((1, min(size, 4)))
    if layout[1] in "fd":
        with np.errstate(over="ignore"):
            new = np.array(rng.choice(FLOATS), layout).tobytes()
    else:
        old = struct.unpack(layout, data[at : at + size].ljust(size))[0]
        value = rng.choice((rng.choice(INTEGERS), old + rng.choice((-1, 1)), old ^ 1 << rng.randrange(8 * size)))
        new = struct.pack(layout, value % 256**size)
    return (data[:at] + new + data[at + size :])[: len(data)]


def _spliced(data, rng):
    if rng.random() < 0.7:
        return _overwritten(data, rng)
    at, other, length = rng.randint(0, len(data)), rng.randint(0, len(data)), rng.choice((1, 4, 32, 200))
    middle = rng.choice((b"", rng.randbytes(length), bytes(length), data[other : other + length]))
    return data[:at] + middle + rng.choice((b"", data[at:], data[at + length :], data[at + len(middle) :]))


def _reworded(text, rng):
    lines, kind = text.split(b"\n"), rng.random()
    at, words = rng.randrange(len(lines)), re.findall(rb"\w+", text) or [b""]
    if kind < 0.6 and (found := list((NUMBER if kind < 0.4 else re.compile(rb"\w+")).finditer(lines[at]))):
        start, end = rng.choice(found).span()
        new = str(rng.choice(INTEGERS + FLOATS)).encode() if kind < 0.4 else rng.choice([b"", *words])
        lines[at] = lines[at][:start] + new + lines[at][end:]
    elif kind < 0.8:
        cut = rng.randint(0, len(lines[at]))
        lines[at] = lines[at][:cut] + rng.choice(WORDS) * rng.choice((1, 1, 1, 2, 20_000)) + lines[at][cut:]
    else:
        lines[at : at + rng.choice((0, 1, 5))] = [rng.choice(lines)] * rng.choice((0, 0, 1, 2, 50))
    return b"\n".join(lines)


def _places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(tree[key])


def _edited(document, rng):
    places = list(_places(document))
    (owner, key), (donor, name), kind = rng.choice(places), rng.choice(places), rng.random()
    if kind < 0.15:
        del owner[key]
    elif kind < 0.3 and type(owner) is type(donor):
        owner[name if isinstance(owner, dict) else key] = json.loads(json.dumps(donor[name]))
    elif kind < 0.4 and isinstance(owner[key], list):
        owner[key] = owner[key] * rng.choice((2, 100))
    else:
        owner[key] = rng.choice(INTEGERS + FLOATS if kind < 0.8 and isinstance(owner[key], int | float) else OTHERS)
    return document


def _in_zip(data, rng):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        chosen, kind = rng.choice(old.namelist()), rng.random()
        for name in old.namelist():
            member = old.read(name)
            if name == chosen and kind < 0.6:
                np.save(changed := io.BytesIO(), _reshaped(np.load(io.BytesIO(member)), rng))
                member = changed.getvalue()
            elif name == chosen and kind < 0.7:
                member = re.sub(rb"\(\d*(,?[^)]*\), }) {9}", rb"(999999999\1 ", member, count=1)
            elif name == chosen:
                member = _spliced(member, rng)
            new.writestr(zipfile.ZipInfo(name), member)
    return buffer.getvalue()


def _reshaped(array, rng):
    if array.tobytes().startswith(b'{"'):
        return np.frombuffer(json.dumps(_edited(json.loads(array.tobytes()), rng)).encode(), np.uint8)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if rng.random() < 0.5:
            array.flat[rng.randrange(array.size)] = np.array(rng.choice(INTEGERS + FLOATS)).astype(array.dtype)
            return array
        rows, kind = np.atleast_1d(array), rng.choice((float, int, bool, str, complex, "u1", ">f4", "f2"))
        return rng.choice((rows[:0], rows[1:], rows[0], rows[..., 1:], rows.T, rows[None], array.astype(kind)))


def glb(document, binary):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def spz_4(header, tables):
    tables = [table for table in map(bytes, tables) if table]
    streams = list(map(zstd.compress, tables))
    axes = struct.pack("<III", 0xADBE0003, 4, 6)
    start = struct.pack("<4sIIBBBBI12x", b"NGSP", 4, *header[1:4], 2, len(streams), 32 + len(axes))
    sizes = (struct.pack("<QQ", len(stream), len(table)) for stream, table in zip(streams, tables, strict=True))
    return b"".join([start, axes, *sizes, *streams])


def _finite(*arrays):
    assert all(np.isfinite(array).all() for array in arrays)


def use_asset(path):
    """What loads must be safe for the kernels, and must come back from a file of ours."""
    if holds_splats(path):
        splats = mien.load_splats(path)
        _finite(splats.positions, splats.rotations, splats.scales, splats.harmonics)
        assert np.allclose(np.linalg.norm(splats.rotations, axis=1), 1, atol=1e-3) and splats.scales.min() >= 0
        assert 0 <= splats.opacities.min() <= splats.opacities.max() <= 1
        for ending in (".glb", ".ply", ".splat", ".spz"):
            encode_splats(splats, "out" + ending)
        return
    asset = mien.load(path)
    surface = flatten(asset)
    _finite(*(a.astype(np.float32) for a in (surface.positions, surface.normals, surface.colours)), surface.uv)
    _finite(
        *(np.float32([*material.colour, *material.uv_transform, material.cutoff]) for material in surface.materials)
    )
    assert 0 <= surface.triangles.min() <= surface.triangles.max() < len(surface.positions)
    try:
        mien.save(asset, again := path.with_name("again.glb"))
        assert mien.load(again).triangle_count == asset.triangle_count
    except MienError as error:
        raise AssertionError("it loads, and its copy does not") from error
    for ending in () if asset.is_rigged or asset.document.get("animations") else (".obj", ".ply"):
        encode(asset, "out" + ending)


def _files(encoded):
    return {path.name: data for path, data in reversed(encoded.items())}


def square():
    normals, colours = POINTS * 0 + (0, 0, 1), POINTS * 0.5
    paint = {"image": encode_image(PICTURE), "alphaMode": "MASK", "alphaCutoff": 0.5}
    return asset_of(POINTS, TRIANGLES, paint, NORMAL=normals, TEXCOORD_0=POINTS[:, :2], COLOR_0=colours)


def rig():
    """With a skin, a sparse morph target, an animation, a moved texture, lines and an extension's own bytes."""
    asset = square()
    (part,), document = asset.parts, asset.document
    skin = {"JOINTS_0": np.uint8([[0, 1, 0, 0]] * 9), "WEIGHTS_0": np.float32([[0.5, 0.5, 0, 0]] * 9)}
    part = replace(part, attributes=part.attributes | skin, targets=({"POSITION": np.eye(9, 3, dtype=np.float32)},))
    moved = {"KHR_texture_transform": {"scale": [2, 2], "offset": [0.5, 0], "rotation": 1, "texCoord": 0}}
    document["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = moved
    document["materials"][0]["normalTexture"] = {"index": 0}
    lines, names = [{"attributes": {"POSITION": 2}, "mode": 1}], {"targetNames": ["jawOpen"]}
    channel = {"sampler": 0, "target": {"node": 1, "path": "translation"}}
    document |= {
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [
            {"mesh": 0, "skin": 0, "weights": [0.5]},
            {"children": [2], "translation": [0, 1, 0], "rotation": [0, 0.6, 0, 0.8], "scale": [1, 2, 1]},
            {"mesh": 0, "matrix": np.eye(4).ravel().tolist(), "name": "copy"},
        ],
        "meshes": [{"primitives": lines, "weights": [1], "extras": names}],
        "skins": [{"joints": [1, 2], "inverseBindMatrices": 0}],
        "animations": [{"samplers": [{"input": 1, "output": 2}], "channels": [channel]}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"wrapS": 33071, "wrapT": 10497}],
        "extensionsUsed": ["KHR_texture_transform"],
    }
    accessors = {
        0: Accessor(np.tile(np.eye(4, dtype=np.float32).ravel(), (2, 1)), {"type": "MAT4"}),
        1: Accessor(np.float32([[0], [1]]), {"type": "SCALAR", "min": [0], "max": [1]}),
        2: Accessor(np.eye(2, 3, dtype=np.float32), {"type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]}),
    }
    return replace(asset, parts=(part,), accessors=accessors, views={0: b"own bytes"})


def packed(way):
    """The JSON and the buffer of a square under "draco" or "meshopt", or of one that is quantised as a "strip"."""
    points = np.pad(POINTS * 200, ((0, 0), (0, 1))).astype(np.uint8)
    primitive = {"attributes": {"POSITION": 0}, "indices": 1, "mode": 5 if way == "strip" else 4}
    blocks = [points.tobytes(), TRIANGLES.astype("<u2").tobytes()]
    accessors = [
        {"bufferView": 0, "componentType": 5121, "normalized": True, "count": 9, "type": "VEC3"},
        {"bufferView": 1, "byteOffset": 0, "componentType": 5123, "count": 24, "type": "SCALAR"},
    ]
    if way == "draco":
        blocks = [DracoPy.encode(POINTS, TRIANGLES)]
        primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
        accessors = [
            {"componentType": 5126, "count": 9, "type": "VEC3"},
            {"componentType": 5123, "count": 24, "type": "SCALAR"},
        ]
    if way == "meshopt":
        blocks = [
            meshopt.encode_gltf_buffer(points, "ATTRIBUTES"),
            meshopt.encode_index_buffer(TRIANGLES.ravel().astype("u4")),
        ]
    views = [{"buffer": 0, "byteOffset": k * len(blocks[0]), "byteLength": len(b)} for k, b in enumerate(blocks)]
    if way == "meshopt":
        layouts = (
            {"count": 9, "byteStride": 4, "mode": "ATTRIBUTES"},
            {"count": 24, "byteStride": 2, "mode": "TRIANGLES"},
        )
        for view, layout in zip(views, layouts, strict=True):
            view["extensions"] = {"EXT_meshopt_compression": {**view, **layout, "filter": "NONE"}}
    views[0] |= {} if way == "draco" else {"byteStride": 4}
    document = {"asset": {"version": "2.0"}, "nodes": [{"mesh": 0}], "meshes": [{"primitives": [primitive]}]}
    binary = b"".join(blocks)
    return document | {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(binary)}]}, binary


def _splats(ending, degree=1):
    return _files(encode_splats(scattered(flatten(square()), 6, degree), "a" + ending))


def _gltf(folder):
    for ending in (".glb", ".glb", ".gltf"):
        yield use_asset, _files(encode(rig(), "a" + ending))
    yield use_asset, _files(encode(square(), "a.glb"))
    for way in ("draco", "meshopt"):
        yield use_asset, {"a.glb": glb(*packed(way))}
    document, binary = packed("strip")
    document["buffers"][0]["uri"] = "data:application/gltf-buffer;base64," + base64.b64encode(binary).decode()
    yield use_asset, {"a.gltf": json.dumps(document).encode()}
    document, binary = split_container(_splats(".glb", 0)["a.glb"])
    document["nodes"][0] |= {"scale": [1, 2, 1], "translation": [0, 0, 1], "rotation": [0, 0.6, 0, 0.8]}
    yield use_asset, {"a.glb": glb(document, bytes(binary))}


def _obj(folder):
    yield use_asset, _files(encode(square(), "a.obj"))
    text = b"mtllib a.mtl\nv 0 0 0\nv 2 0 0\nv 2 2 0\nv 1 0.5 0\nv 0 2 \\\n0\nvt 0 0\nvt 1 1\nvn 0 0 1\ng a\nusemtl b\n"
    text += b"f 1/1 2/2 3/1 4/2 5/1\ng b\nusemtl c\nf -1//1 -2//1 -3//1\nf 1 2 3 4\nl 1 2\n"
    library = b"newmtl b\nKd 1 0.5 0\nKe 0 0 1\nNs 10\nd 0.5\nmap_Kd -s 2 2 1 -o 0.5 0 a.jpg\nmap_d b.tga\n"
    library += b"newmtl c\nKd 0.2 0.2 0.2\nPr 0.5\nbump -bm 1 c.webp\nmap_Ke d.tif\nmap_Kd e.bmp\n"
    kinds = {"a.jpg": "JPEG", "b.tga": "TGA", "c.webp": "WEBP", "d.tif": "TIFF", "e.bmp": "BMP"}
    yield use_asset, {"a.obj": text, "a.mtl": library}
    yield use_asset, {"a.obj": text, "a.mtl": library} | {name: encode_image(PICTURE, k) for name, k in kinds.items()}


def _ply(folder):
    yield use_asset, _files(encode(square(), "a.ply"))
    yield use_asset, _splats(".ply")
    header = "ply\nformat {} 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    header += "element face 2\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\n"
    header += "property int texnumber\nproperty uchar red\nproperty uchar green\nproperty uchar blue\n"
    header += "element tristrips {}\nproperty list int int vertex_indices\nend_header\n"
    rows = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (3, 0, 1, 2, 6, *[1] * 6, 0, 9, 9, 9)]
    rows += [(4, 0, 1, 2, 3, 8, *[0] * 8, 1, 9, 9, 9), (4, 0, 1, 3, 2)]
    for strips in (0, 1):
        text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        yield use_asset, {"a.ply": (header.format("ascii", strips) + text).encode()}
    body = struct.pack(">12fB3iB6fi3BB4iB8fi3B5i", *(value for row in rows for value in row))
    yield use_asset, {"a.ply": header.format("binary_big_endian", 1).encode() + body}


def _stl(folder):
    facets = b"".join(struct.pack("<12x9f2x", *corners.ravel()) for corners in POINTS[TRIANGLES])
    yield use_asset, {"a.stl": struct.pack("<80sI", b"solid", len(TRIANGLES)) + facets}
    facet = "facet normal 0 0 1\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet\n"
    text = "".join(facet.format(*corners.ravel()) for corners in POINTS[TRIANGLES[:3]])
    yield use_asset, {"a.stl": f"solid a\n{text}endsolid a\n".encode()}
    yield use_asset, _splats(".splat")


def _spz(folder):
    for degree in (0, 2):
        yield use_asset, (files := _splats(".spz", degree))
        header, tables, _ = unpack(files["a.spz"])
        tables[4] = np.pad(tables[4], ((0, 0), (0, 1)))
        yield use_asset, {"a.spz": spz_4(header, tables)}
    start = struct.pack("<4sIIBBBB", b"NGSP", 1, 2, 0, 0, 0, 0) + np.float16(POINTS[:2]).tobytes()
    yield use_asset, {"a.spz": gzip.compress(start + bytes(range(100, 120)), mtime=0)}


def use_photos(path):
    photos = read_photos(path.parent, longest=12)
    for camera, image in zip(photos.cameras, photos.images, strict=True):
        _finite(*map(np.float32, (camera.view, camera.focal, camera.principal)))
        assert image.shape == (*camera.size[::-1], 4) and min(camera.focal) > 0


def use_video(path):
    video = Video(path)
    assert video.rate > 0
    for frame in islice(video.frames(), 100):
        _finite(frame.seconds)


def _captures(folder):
    camera = Pinhole(np.eye(3, 4) + np.eye(3, 4, 3), (20.0, 20.0), (8.0, 6.0), (16, 12))
    shots, lens = [Shot(f"{k}.png", camera, PICTURE) for k in range(2)], (20, 20, 8, 6, 0.1, 0.01, 0.01, 0.01)

    def more(document):
        document |= {
            "k1": 0.1,
            "camera_model": "OPENCV",
            "applied_scale": 2,
            "applied_transform": np.eye(3, 4).tolist(),
        }
        document["frames"][1] |= {"mask_path": "images/0.png", "camera_angle_x": 0.7}

    for main, project in (
        ("cameras.txt", write_colmap(folder / "a", shots, place=".", model="OPENCV", values=lens)),
        ("cameras.bin", write_colmap(folder / "b", shots, place=".", model="OPENCV_FISHEYE", values=lens, binary=True)),
        ("transforms.json", write_transforms(folder / "c", shots, edit=more)),
    ):
        files = [project / main, *sorted(file for file in project.rglob("*.*") if file.stem != "points3D")]
        yield from [(use_photos, {file.relative_to(project).as_posix(): file.read_bytes() for file in files})] * 2
    for ending in (".mp4", ".mkv", ".avi", ".ts"):
        data = write_clip(folder / f"a{ending}", [np.roll(PICTURE, k) for k in range(4)]).read_bytes()
        yield use_video, {f"a{ending}": data}


def use_table(path):
    table = read_table(path)
    for name in table.names:
        assert len(table.labels(name)) == len(table)
        with suppress(MienError):
            assert not np.isinf(table.numbers(name, missing=True)).any()
            _finite(table.numbers(name))
        with suppress(MienError):
            table.flags(name, blank=False)


def use_trials(path):
    trials = read_trials(path)
    trials.conditions(trials.chosen(None))


def use_shapes(path):
    found = read_landmark_table(path)
    assert found.points.shape[1:] in ((len(found.names), 2), (len(found.names), 3)) and not np.isinf(found.points).any()
    assert found.ids is None or len(found.ids) == len(found.points)


def _tables(folder):
    yield (
        use_table,
        {"a.csv": b'A title\nid,age,kept,note\n,years,,\na,1.5,yes,"x, ""y"""\nb,NA,0,\nc,3e2,1,z\nTotal,301.5,,\n'},
    )
    yield use_table, {"a.csv": b"sep=;\r\nid;size;kept\r\na;1.234,5;TRUE\r\nb;2,5;FALSE\r\nc;12%;\r\n"}
    yield (
        use_trials,
        {"a.csv": b"observer,scene,condition_A,condition_B,is_A_selected\n1,s,a,b,1\n2,s,b,c,0\n2,t,a,c,1\n"},
    )
    yield use_shapes, {"a.csv": b"id,x1,y1,z1,x2,y2,z2,x3,y3,z3\na,0,0,0,1,0,0,0,1,0.5\nb,0,0,1,1,,0,0,1,2\n"}
    yield (
        use_shapes,
        {"a.tsv": b"id\tlandmark\tx\ty\n" + b"".join(b"%d\tp%d\t1\t%d\n" % (k // 3, k % 3, k) for k in range(6))},
    )
    specimen = b"LM=3\n0 0\n1.5 0\n-1 -1\nCURVES=1\nPOINTS=1\n2 2\nIMAGE=a.jpg\nID=%d\nSCALE=0.5\n"
    yield use_shapes, {"a.tps": specimen % 0 + specimen % 1}
    marks = {name: [k, 0.5, 1] for k, name in enumerate(NAMES[:4])} | {NAMES[4]: {"x": 0, "y": 1, "z": 2}}
    text = json.dumps({"version": 1, "landmarks": marks}, indent=1).encode()
    yield use_shapes, {"a.json": text}
    yield (lambda path: _finite(*read_landmarks(path)[0].values())), {"a.json": text}
    yield read_json, {"a.txt": b'// a remark\n{"a": [1, 2.5, "b\\"",], /* another */\n "c": {"d": null},\n}\n'}


def use_flame(path):
    source = read_flame(path)
    _finite(source.vertices, source.identity.offsets, source.expression.offsets)
    assert 0 <= source.triangles.min() <= source.triangles.max() < len(source.vertices)


def use_judge(path):
    model = judges.load_model(path)
    json.dumps(described(model))
    new = model.scaler(Features(["new"], ("a", "b"), np.ones((1, 2))))
    at, votes = model.places(["new"], new), np.pad(model.ratings.votes, ((0, 0), (0, 1)), constant_values=np.nan)
    _finite(judges.scored(model.method, model.learned, np.vstack([model.values, new]), votes, at))
    assert model.held_out.shape == (2, len(model.ids)) and 0 < model.false_accept < 1


def use_custom(path):
    model = custom.load_custom(path)
    _finite(*model.classify(np.zeros((1, *model.examples.shape[1:]), np.float32)))
    assert all(isinstance(unit, int) for unit in model.units) and all(isinstance(c, str) for c in model.categories)


def use_lift(path):
    model = load_lift_model(path)
    _finite(model.mean, model.modes @ model.modes.transpose(0, 2, 1), model.rest**2, model.rest**-2)
    assert isinstance(model.training, dict)


def use_autoencoder(path):
    model = autoencoders.load_model(path)
    assert all(array.dtype.kind == "f" for array in (*model.frame, model.latents, model.parameters))
    _finite(model.mean[model.triangles], model.latents.std(axis=0))


def _models(folder):
    rng = np.random.default_rng(0)
    shapes = {"shapedirs": (9, 3, 20), "posedirs": (9, 3, 36), "weights": (9, 5), "J_regressor": (5, 9)}
    flame = {"v_template": POINTS, "f": TRIANGLES} | {name: rng.random(s, np.float32) for name, s in shapes.items()}
    np.savez_compressed(buffer := io.BytesIO(), **flame)
    yield use_flame, {"a.npz": buffer.getvalue()}
    flame = {"J_regressor": scipy.sparse.csc_matrix(flame.pop("J_regressor")), **flame}
    for protocol in (0, 2, 5):
        yield use_flame, {"a.pkl": pickle.dumps(flame, protocol)}
    values, votes = rng.normal(size=(8, 2)), np.array([[0, 1] * 4, [0, 1, 0, np.nan] * 2])
    scaler, ratings = Scaler(("a", "b"), np.zeros(2), np.ones(2)), Ratings(("e", "p"), votes, np.ones(8, bool))
    for method in ("gp", "logistic-votes"):
        learned = judges.learn(method, values, votes)
        judge = judges.Model(method, scaler, list("abcdefgh"), values, ratings, learned, values.T, 0.02, [{"a": 1}])
        yield use_judge, {"a.npz": judge.encode()}
    examples = rng.normal(size=(3, 2, len(network.weights()["mean"]))).astype(np.float16)
    yield use_custom, {"a.npz": custom.CustomModel(examples, np.eye(3), (12,), ("a", "b")).encode()}
    lift = LiftModel(tuple("abcdefghi"), POINTS, POINTS[None], 0.1, *np.eye(3)[:2], np.ones(2), {"shapes": 9})
    yield use_lift, {"a.npz": lift.encode()}
    level = MeshLevel(np.zeros((9, LENGTH), np.int32), np.arange(9), np.zeros((9, 3), np.int32), POINTS)
    frame = autoencoders.Frame(POINTS, POINTS + 1, POINTS + 1, np.ones((2, 27)), np.ones((2, 27)))
    parts = list("abcdefgh"), values, values, np.zeros(8, bool), False, TRIANGLES, frame, [level] * DEPTH, np.ones(5)
    yield use_autoencoder, {"a.npz": autoencoders.ShapeModel(*parts).to_bytes()}


TARGETS = {
    "gltf": _gltf, "obj": _obj, "ply": _ply, "stl": _stl, "spz": _spz, "captures": _captures, "tables": _tables,
    "models": _models,
}  # fmt: skip
