"""Folders of calibrated photos, made from renders, as COLMAP and nerfstudio lay them out."""

import json
import struct
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from mien.asset import flatten
from mien.io.images import to_bytes, to_linear, to_srgb
from mien.render import Camera, Scene, orbit
from mien.render.pinhole import Pinhole

VIEWS = ((0, 0), (40, 10), (-50, -15))  # yaw and pitch
MODEL_NUMBERS = {"PINHOLE": 1, "SIMPLE_RADIAL": 2, "OPENCV": 4, "OPENCV_FISHEYE": 5, "FULL_OPENCV": 6, "FOV": 7}


@dataclass
class Shot:
    name: str
    camera: Pinhole
    pixels: np.ndarray  # (H, W, 3), or (H, W, 4) with straight alpha


def shoot(asset, views=VIEWS, size=(128, 96), alpha=False, **drawing):
    """Perspective renders, in the asset's world coordinates. `drawing` goes to `Scene.render`."""
    surface = flatten(asset)
    low, high = surface.positions.min(axis=0), surface.positions.max(axis=0)
    scene, side, shots = Scene(surface), (high - low).max(), []
    for number, angles in enumerate(views):
        camera = Camera((low + high) / 2, orbit(*angles), 1.2 * side * size[0] / min(size), size, 2 * side)
        picture = scene.render(camera, **drawing, **({"background": 0} if alpha else {}))
        pixels = picture.colour
        if alpha:
            coverage = picture.coverage[..., None]
            pixels = np.dstack([to_srgb(to_linear(pixels) / np.maximum(coverage, 1e-6)), coverage])
        shots.append(Shot(f"view {number:03}.png", pinhole_of(camera), to_bytes(pixels)))
    return shots


def pinhole_of(camera):
    rotation, eye = camera.rotation * [[1], [-1], [-1]], camera.centre + camera.distance * camera.rotation[2]
    focal, (width, height) = camera.distance / camera.pixel, camera.size
    return Pinhole(np.c_[rotation, -rotation @ eye], (focal, focal), (width / 2, height / 2), camera.size)


def write_images(folder, shots):
    folder.mkdir(parents=True, exist_ok=True)
    for shot in shots:
        Image.fromarray(shot.pixels).save(folder / shot.name)


def write_colmap(folder, shots, *, binary=False, place="sparse/0", images="images", model="PINHOLE", values=None):
    """With the first shot's lens for all, or a `model` with these `values`."""
    write_images(folder / images, shots)
    (sparse := folder / place).mkdir(parents=True, exist_ok=True)
    first = shots[0].camera
    values = [float(value) for value in values or (*first.focal, *first.principal)]
    cameras = struct.pack(f"<QIIQQ{len(values)}d", 1, 7, MODEL_NUMBERS[model], *first.size, *values)
    poses, lines = struct.pack("<Q", len(shots)), ["# Image list with two lines of data per image:"]
    for number, shot in enumerate(shots, 1):
        view, points = shot.camera.view, number % 3
        pose = [*Rotation.from_matrix(view[:, :3]).as_quat(scalar_first=True).tolist(), *view[:, 3].tolist()]
        poses += struct.pack("<I7dI", number, *pose, 7) + shot.name.encode() + struct.pack("<xQ", points)
        poses += struct.pack("<ddq", 10.5, 20.5, -1) * points
        lines += [" ".join(map(str, [number, *pose, 7, shot.name])), " ".join(["10.5 20.5 -1"] * points)]
    if binary:
        files = {"cameras.bin": cameras, "images.bin": poses, "points3D.bin": bytes(8)}
    else:
        camera = " ".join(map(str, ["# Camera list\n7", model, *first.size, *values]))
        files = {
            "cameras.txt": f"{camera}\n".encode(),
            "images.txt": "\n".join([*lines, ""]).encode(),
            "points3D.txt": b"",
        }
    for name, data in files.items():
        (sparse / name).write_bytes(data)
    return folder


def write_transforms(folder, shots, *, edit=None, name="transforms.json"):
    """`edit` may change the JSON before it is written."""
    write_images(folder / "images", shots)
    first, frames = shots[0].camera, []
    for shot in shots:
        pose = np.eye(4)
        pose[:3] = np.c_[shot.camera.view[:, :3].T * (1, -1, -1), shot.camera.eye]
        frames.append({"file_path": f"images/{shot.name}", "transform_matrix": pose.tolist()})
    lens = zip(("fl_x", "fl_y", "cx", "cy", "w", "h"), (*first.focal, *first.principal, *first.size), strict=True)
    document = {**dict(lens), "frames": frames}
    if edit:
        edit(document)
    (folder / name).write_text(json.dumps(document, indent=1))
    return folder
