"""What `shape space` writes: its report, and a folder with the mean, the modes and the caricatures."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import encode
from mien.face.photo_fit.photos import read_photo
from mien.io.images import encode_image, to_bytes, to_linear, to_srgb
from mien.io.tables import encode_csv
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table
from mien.shape.data.procrustes import onto
from mien.shape.display.changes import Change, Gallery
from mien.shape.display.pictures import MeshRenderer
from mien.shape.face_space.photo_warping import portrait
from mien.shape.face_space.space import FaceSpace
from mien.web.reports.document import Section, document

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 8  # The number of modes that are shown.
_REACH = 3.0  # Each mode is shown this many standard deviations to either side.
_AVERAGED = 200  # The most photos that are averaged.
_SIDE = 768


def space_files(space: FaceSpace, folder: Path, *, caricature: float | None = None) -> Iterator[dict[Path, bytes]]:
    """The folder's files, a few at a time."""
    cohort = space.cohort
    shapes = {"mean": space.mean} | {
        f"modes/mode{k + 1}{name}": space.mean + sign * _REACH * mode
        for k, mode in enumerate(space.modes[:_SHOWN])
        for name, sign in (("-minus", -1), ("-plus", 1))
    }
    yield {folder / "faces.csv": encode_csv(space.columns, space.rows), folder / "report.html": space_report(space)}
    if cohort.form.triangles is None:
        tables = {"mean": (["mean"], space.mean[None])}
        tables["modes"] = [name.removeprefix("modes/") for name in shapes][1:], np.array(list(shapes.values())[1:])
        if caricature is not None:
            tables["caricatures"] = space.ids, space.mean + caricature * (cohort.points - space.mean)
        for name, (ids, points) in tables.items():
            yield {folder / f"{name}.csv": encode_landmark_table(LandmarkTable(ids, cohort.form.names, points))}
        return
    for name, points in shapes.items():
        yield encode(mesh_asset(points, cohort.form.triangles), folder / f"{name}.ply")
    if cohort.pixels is not None:
        yield {folder / "mean.png": encode_image(_mean_photo(space, _SIDE))}
    for face, name in enumerate(space.ids if caricature is not None else ()):
        stem, points = folder / "caricatures" / name.replace("/", "-"), space.caricature(face, caricature or 0)
        if cohort.pixels is None:
            yield encode(mesh_asset(points, cohort.form.triangles), f"{stem}.ply")
        else:
            yield {Path(f"{stem}.jpg"): encode_image(_photo(space, face, points, _SIDE), "JPEG", quality=92)}


def _photo(space: FaceSpace, face: int, shape: Array, side: int) -> Array:
    """One person's photo with another shape, in the photo's own pose."""
    assert space.cohort.pixels is not None
    pixels = space.cohort.pixels[face]
    posed = onto(shape[None] * (1, -1, -1), pixels, scale=True)[0]
    return portrait(read_photo(space.cohort.sources[face]), pixels[:, :2], posed[:, :2], side)


def _mean_photo(space: FaceSpace, side: int) -> Array:
    """The average of the most frontal photos, each warped to the mean shape."""
    pixels = space.cohort.pixels
    assert pixels is not None
    ahead = np.cross(pixels[:, 263] - pixels[:, 33], pixels[:, 152] - pixels[:, 10])
    squareness = np.abs(ahead[:, 2]) / np.linalg.norm(ahead, axis=1)
    chosen = np.flatnonzero(squareness > squareness.max() - 0.04)
    chosen = chosen[:: len(chosen) // _AVERAGED + 1]
    warped = (
        portrait(read_photo(space.cohort.sources[i]), pixels[i, :, :2], space.mean[:, :2] * (1, -1), side)
        for i in chosen
    )
    linear = to_linear(np.arange(256) / 255).astype(np.float32)
    return to_bytes(to_srgb(sum((linear[picture] for picture in warped), np.zeros(1, np.float32)) / len(chosen)))


def space_report(space: FaceSpace) -> bytes:
    from mien.web.reports.plots import encode_figure

    steps, order = np.array([-_REACH, _REACH]), np.argsort(-space.distinctiveness)
    modes = [
        Change(
            f"Mode {k + 1}",
            f"{share:.1%} of the variance. The slider is in standard deviations.",
            space.mean + np.multiply.outer(steps, mode),
            (-_REACH, _REACH),
        )
        for k, (mode, share) in enumerate(zip(space.modes[:_SHOWN], space.explained, strict=False))
    ]
    gallery = Gallery(space.cohort.form, modes)
    rows = [*space.rows[len(space.ids) :], *(space.rows[face] for face in order)]
    sections = [
        Section(
            "The modes",
            "What changes from one end of each mode to the other.",
            [encode_figure(gallery.figure(), ".png")],
        ),
        Section(
            "The faces",
            "The farther from the centre, the easier a face is to recognise.",
            [encode_figure(_scatter(space), ".png")],
            _caricatures(space, order),
        ),
        Section(
            "By distinctiveness",
            f"Distance is from the mean, in {space.cohort.form.unit}.",
            rows=rows,
            columns=[*space.columns[:-1][:7], "error"],
        ),
    ]
    return document("A face space", space.summary(), sections, sliders=gallery.sliders())


def _scatter(space: FaceSpace) -> "Figure":
    from mien.web.reports.plots import new_figure

    figure, (plane, scree) = new_figure(10, 4, columns=2)
    x, y = np.c_[space.coordinates, np.zeros(len(space.ids))][:, :2].T
    figure.colorbar(plane.scatter(x, y, 14, space.distinctiveness), label="distinctiveness")
    plane.set(xlabel="mode 1", ylabel="mode 2", aspect="equal", adjustable="datalim")
    scree.plot(np.arange(len(space.explained) + 1), 100 * np.r_[0, np.cumsum(space.explained)], ".-")
    scree.set(xlabel="modes", ylabel="% of the variance", ylim=(0, 100))
    return figure


def _caricatures(space: FaceSpace, order: Array) -> list[tuple[bytes, str]]:
    """The most distinctive faces and the most average, each beside its caricature."""
    if (triangles := space.cohort.form.triangles) is None:
        return []
    renderer = MeshRenderer(space.mean, triangles)

    def picture(face: int, strength: float) -> bytes:
        if space.cohort.pixels is None:
            return renderer.picture(space.caricature(face, strength), yaw=25)
        return encode_image(_photo(space, face, space.caricature(face, strength), 400), "JPEG", quality=88)

    return [
        (picture(face, strength), f"{space.ids[face]}\n{caption}")
        for face in dict.fromkeys(order[[0, 1, -1]].tolist())
        for strength, caption in ((1, f"distinctiveness {space.distinctiveness[face]:.1f}"), (1.6, "caricature, 1.6×"))
    ]
