"""The poses and cameras in which the body and hands of a figure are drawn."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten, rig
from mien.face.landmarks.anatomy import Anatomy
from mien.geometry.measure import lengths
from mien.render import Camera, orbit

BODY_VIEWS = ((0, 0), (60, 0), (180, 0), (270, 0))  # yaw and pitch
BODY_PIXELS, HAND_PIXELS = 512, 192
MARGIN = 12  # pixels around a figure, for a candidate that stands out of it and for FLIP's filters


@dataclass(frozen=True, eq=False)
class Stance:
    """A pose, as weights of morph targets and rotations of joints."""

    morphs: Mapping[str, float] = field(default_factory=dict)
    turns: Mapping[int, Array] = field(default_factory=dict)  # rotation vectors by node

    def of(self, asset: Asset) -> Surface:
        return flatten(rig.bent(asset, self.turns), self.morphs)


def body_cameras(
    anatomy: Anatomy, posed: Surface, angles: Iterable[tuple[float, ...]], pixels: int
) -> Iterator[Camera]:
    """Frame the whole asset, so that its longest side spans `pixels`. Each picture is cropped to the asset."""
    points, upright = posed.positions, anatomy.from_world[:3, :3] * anatomy.subjects[0].eye_distance
    pixel = np.ptp(points @ upright.T, axis=0).max() / pixels or 1.0
    for angle in angles:
        rotation = orbit(*angle) @ upright
        turned = rotation @ points.T
        low, high = turned.min(axis=1), turned.max(axis=1)
        across, down = (int(side / pixel) + 2 * MARGIN for side in (high - low)[:2])
        yield Camera((low + high) / 2 @ rotation, rotation, across * pixel, (across, down))


def hand_cameras(anatomy: Anatomy, posed: Surface, pixels: int) -> Iterator[Camera]:
    """Frame the palm and the back of each hand, and clip away what lies in front of the hand or behind it."""
    for hand in anatomy.hands:
        points = posed.positions[hand]
        centre = points.mean(axis=0)
        along, _, palm = np.linalg.svd(points - centre, full_matrices=False)[2]
        reach = float(lengths(points - centre).max()) or 1.0
        for toward in (palm, -palm):
            rotation = np.array([np.cross(along, toward), along, toward])
            yield Camera(centre, rotation, 2 * reach, (pixels, pixels), reach=reach)
