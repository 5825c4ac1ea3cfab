"""Calibrated photos, as COLMAP, NeRF, Instant NGP and nerfstudio leave them."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from photo_sets import Shot, shoot, write_colmap, write_images, write_transforms
from PIL import ExifTags, Image

from mien.asset import flatten
from mien.errors import InputError, MienWarning
from mien.optimizer.splats.photos import read_photos
from mien.render import Scene
from mien.render.pinhole import Pinhole
from mien.render.raster import rasterise


@pytest.fixture(scope="module")
def shots(small):
    return shoot(small, alpha=True)


def assert_same(photos, shots):
    for camera, image, shot in zip(photos.cameras, photos.images, shots, strict=True):
        np.testing.assert_allclose(camera.matrix(), shot.camera.matrix(), atol=1e-8)
        assert camera.size == shot.camera.size
        np.testing.assert_array_equal(image, shot.pixels)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("place", "images", "given"),
    [("sparse/0", "images", "."), ("sparse", "images", "."), (".", ".", "."), ("sparse/0", "images", "sparse/0")],
)
def test_colmap_projects(shots, tmp_path, binary, place, images, given):
    write_colmap(tmp_path, shots[::-1], binary=binary, place=place, images=images)
    photos = read_photos(tmp_path / given, longest=512)
    assert_same(photos, shots)
    assert photos.names == [shot.name for shot in shots]
    assert set(photos.sources) == {file for file in tmp_path.rglob("*.*") if file.stem != "points3D"}


def test_colmap_text_from_scripts_and_windows(shots, tmp_path):
    file = write_colmap(tmp_path, shots) / "sparse/0/images.txt"
    poses = [line.replace(" ", "\t", 9) for line in file.read_text().splitlines() if line.endswith(".png")]
    file.write_bytes("\r\n".join(poses).encode("utf-8-sig"))
    assert_same(read_photos(tmp_path, longest=512), shots)


def synthetic(document):
    document["camera_angle_x"] = 2 * np.arctan(document["w"] / 2 / document["fl_x"])
    for key in ("fl_x", "fl_y", "cx", "cy", "w", "h"):
        del document[key]
    for frame in document["frames"]:
        frame["file_path"] = "./" + frame["file_path"].removesuffix(".png")


def per_frame(document):
    for frame in document["frames"]:
        frame |= {key: float(document[key]) for key in ("fl_x", "fl_y", "cx", "cy", "w", "h")}
        frame["file_path"] = "C:\\Users\\me\\scan\\" + frame["file_path"].replace("/", "\\").upper()
    document |= {"fl_x": 1, "cx": 1, "camera_model": "OPENCV", "k1": 0}


def applied(document):
    swap = np.array([[0, 1, 0, 0], [1, 0, 0, 2], [0, 0, -1, 0], [0, 0, 0, 1.0]])
    document |= {"applied_transform": swap[:3].tolist(), "applied_scale": 3}
    for frame in document["frames"]:
        frame["transform_matrix"] = ((swap @ frame["transform_matrix"])[:3] * (1, 1, 1, 3)).tolist()


@pytest.mark.parametrize("edit", [None, synthetic, per_frame, applied])
def test_transforms_files(shots, tmp_path, edit):
    name = "transforms_train.json" if edit is synthetic else "transforms.json"
    write_transforms(tmp_path, shots, edit=edit, name=name)
    assert_same(read_photos(tmp_path, longest=512), shots)
    assert_same(read_photos(tmp_path / name, longest=512), shots)


@pytest.mark.parametrize("write", [write_colmap, write_transforms])
@pytest.mark.parametrize("longest", [50, 512])
def test_cameras_see_the_mesh_where_reduced_photos_show_it(small, tmp_path, write, longest):
    large = shoot(small, size=(255, 190), alpha=True)
    (write(tmp_path, large) / "images").rename(tmp_path / "unused")
    write_images(
        tmp_path / "images_2", [replace(s, pixels=cv2.resize(s.pixels, (128, 95), interpolation=3)) for s in large]
    )
    photos, scene = read_photos(tmp_path, longest=longest), Scene(flatten(small))
    for camera, image in zip(photos.cameras, photos.images, strict=True):
        assert max(camera.size) == min(longest, 128)
        clip = camera.clip(scene.surface.positions) * (8, 8, 1, 1)
        fine = rasterise(clip, scene.mesh, (8 * camera.size[0], 8 * camera.size[1])).covered.astype(np.float32)
        assert np.abs(cv2.resize(fine, camera.size, interpolation=cv2.INTER_AREA) - image[..., 3] / 255).mean() < 0.003


LENSES = [
    ("SIMPLE_RADIAL", (0.2, 0, 0, 0), {"k1": 0.2}),
    ("OPENCV", (-0.2, 0.03, 0.01, -0.02), {"distortion_params": [-0.2, 0.03, 0, 0, 0.01, -0.02]}),
    ("FULL_OPENCV", (0.3, 0.1, 0.01, 0, 0.02, 0.1, 0.05, 0.01), None),
    ("OPENCV_FISHEYE", (0.1, -0.05, 0.02, 0.01), {"is_fisheye": True, "k1": 0.1, "k2": -0.05, "k3": 0.02, "k4": 0.01}),
]


@pytest.mark.parametrize(("model", "terms", "settings"), LENSES)
def test_dots_seen_through_a_lens_land_where_the_pinhole_puts_them(tmp_path, model, terms, settings):
    """OpenCV places the dots."""
    camera = Pinhole(np.eye(4)[:3], (300, 300), (205, 146), (400, 300))
    points = np.array([[x, y, 1.0] for x in (-0.45, 0.02, 0.4) for y in (-0.3, 0.33)])
    project = cv2.fisheye.projectPoints if "FISHEYE" in model else cv2.projectPoints
    dots = project(points[None], np.zeros(3), np.zeros(3), camera.matrix()[:3, :3], np.array(terms))[0].reshape(-1, 2)
    grid = np.dstack(np.meshgrid(np.arange(400), np.arange(300))) + 0.5
    picture = sum(np.exp(-((grid - dot) ** 2).sum(axis=2) / 18) for dot in dots)
    shots = [Shot("a.png", camera, (255 * picture).round().astype(np.uint8))]
    values = (300, 205, 146, terms[0]) if model == "SIMPLE_RADIAL" else (300, 300, 205, 146, *terms)
    folders = [write_colmap(tmp_path / "colmap", shots, binary=True, model=model, values=values)]
    folders += [write_transforms(tmp_path / "json", shots, edit=lambda d: d.update(settings))] if settings else []
    for folder in folders:
        photos = read_photos(folder, longest=250)
        (straight,), (image,) = photos.cameras, photos.images
        assert image.shape[1::-1] == straight.size
        assert image[..., 3].min() == 255
        assert (straight.size[0] < 250) == (model in ("SIMPLE_RADIAL", "FULL_OPENCV"))  # cropped to what was seen
        pixels = np.dstack(np.meshgrid(*map(np.arange, straight.size))) + 0.5
        for x, y, w, _ in straight.clip(points):
            weights = image[..., 0] * (np.abs(pixels - (x / w, y / w)).max(axis=2) < 10)
            found = np.average(pixels.reshape(-1, 2), axis=0, weights=weights.ravel())
            np.testing.assert_allclose(found, (x / w, y / w), atol=0.1)


@pytest.mark.parametrize("white", [1, 255])
def test_masks_become_alpha_and_hidden_colours_do_not_bleed(shots, tmp_path, white):
    inside = shots[0].pixels[..., 3] > 127
    photo = replace(shots[0], pixels=np.where(inside[..., None], (200, 0, 0), (0, 255, 0)).astype(np.uint8))
    write_images(tmp_path / "masks", [replace(photo, pixels=inside.astype(np.uint8) * white)])
    write_transforms(tmp_path, [photo], edit=lambda d: d["frames"][0].update(mask_path=f"masks/{photo.name}"))
    photos = read_photos(tmp_path, longest=64)
    image = photos.images[0]
    np.testing.assert_allclose(image[..., 3], 255 * inside.reshape(48, 2, 64, 2).mean(axis=(1, 3)), atol=1)
    assert np.abs(image[image[..., 3] > 0][:, :3] - np.array([200, 0, 0])).max() <= 3
    assert tmp_path / "masks" / photo.name in photos.sources


@pytest.mark.parametrize(("orientation", "stored_turns"), [(6, 0), (3, 0), (6, 1), (8, -1)])
def test_exif_turns_count_only_if_the_calibration_took_them(shots, tmp_path, orientation, stored_turns):
    write_colmap(tmp_path, shots[:1])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(shots[0].pixels, stored_turns)).save(tmp_path / "images" / shots[0].name, exif=exif)
    assert_same(read_photos(tmp_path, longest=512), shots[:1])


@pytest.mark.parametrize("write", [write_colmap, write_transforms])
def test_missing_and_wrong_photos(shots, tmp_path, write):
    files = [write(tmp_path, shots) / "images" / shot.name for shot in shots]
    files[0].unlink()
    with pytest.warns(MienWarning, match="1 of 3 photos.*view 000"):
        assert_same(read_photos(tmp_path, longest=512), shots[1:])
    write_images(files[0].parent, [replace(shots[0], pixels=shots[0].pixels[:, :96])])
    with pytest.raises(InputError, match=r"view 000\.png: is 96×96 but was calibrated as 128×96"):
        read_photos(tmp_path, longest=512)
    for file in files:
        file.unlink()
    with pytest.raises(InputError, match="none of its photos"):
        read_photos(tmp_path, longest=512)


def first_pose(change):
    return lambda d: d["frames"][0].update(
        transform_matrix=change(np.array(d["frames"][0]["transform_matrix"])).tolist()
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.update(camera_model="EQUIRECTANGULAR"), "EQUIRECTANGULAR"),
        (lambda d: d.update(latlong=True), "latlong"),
        (lambda d: d.pop("frames"), "lacks 'frames'"),
        (lambda d: d.update(frames=[]), "lists no photos"),
        (lambda d: (d.pop("fl_x"), d.pop("fl_y")), "no focal length"),
        (lambda d: d.update(fl_x="long"), "wrong kind"),
        (lambda d: d.update(fl_x=float("nan")), "not a usable number"),
        (lambda d: d.update(k1=-500), "almost nothing"),
        (lambda d: (synthetic(d), d.update(camera_angle_x=40)), "radians"),
        (first_pose(np.transpose), "shift last"),
        (first_pose(lambda pose: pose * (1, 1, -1, 1)), "mirrored"),
    ],
)
def test_bad_transforms_name_the_cause(shots, tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        read_photos(write_transforms(tmp_path, shots, edit=edit), longest=64)


@pytest.mark.parametrize("binary", [False, True])
def test_bad_colmap_models_name_the_cause(shots, tmp_path, binary):
    with pytest.raises(InputError, match="no COLMAP model"):
        read_photos(tmp_path, longest=64)
    with pytest.raises(InputError, match=r"cameras\....: the camera model 'FOV'"):
        read_photos(write_colmap(tmp_path, shots, binary=binary, model="FOV", values=[1] * 5), longest=64)
    write_colmap(tmp_path, shots[:1], binary=binary)
    rng = np.random.default_rng(0)
    for file in (*tmp_path.glob("sparse/0/cameras.*"), *tmp_path.glob("sparse/0/images.*")):
        data = file.read_bytes()
        file.write_bytes(data[: len(data) // 2])
        with pytest.raises(InputError, match=f"{file.name}: ({'holds less' if binary else 'line 2'})"):
            read_photos(tmp_path, longest=64)
        for at in rng.integers(len(data), size=60):
            file.write_bytes(data[:at] + rng.bytes(1) + data[at + 1 :])
            with suppress(InputError):
                assert np.isfinite(read_photos(tmp_path, longest=16).cameras[0].matrix()).all()
        file.write_bytes(data)
