"""What a viewer recognises in an asset: its faces, or at least its head, and its hands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, rig
from mien.errors import NoFaceError
from mien.face.landmarks.detection import LandmarksLike, faces_of
from mien.face.landmarks.hand_detection import hands_by_shape
from mien.face.landmarks.morph_expressions import Expressions, expressions_of
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH, Face, Head
from mien.geometry.measure import areas, lengths, normalised, transform

HEAD_SIZE = 2.9  # the mean of a head's width, height and depth, in eye distances
BUST = 7  # eye distances; an asset that stays this close to its head is a bust, and has no hands
LARGEST_HAND = 0.35  # as a share of the figure's height
FEWEST_VERTICES = 8


@dataclass(frozen=True, eq=False)
class Anatomy:
    asset: Asset
    surface: Surface
    heads: tuple[Head, ...]  # the faces or, if there are none, the heads that the rig names

    @classmethod
    def of(cls, asset: Asset, surface: Surface, landmarks: LandmarksLike = None) -> "Anatomy":
        try:
            return cls(asset, surface, faces_of(surface, landmarks))
        except NoFaceError:
            return cls(asset, surface, _heads_of_rig(asset, surface))

    @property
    def faces(self) -> tuple[Face, ...]:
        return tuple(head for head in self.heads if isinstance(head, Face))

    @property
    def found(self) -> str:
        """What the importance weights are based on: "face", "head" or "visibility"."""
        return "face" if self.faces else "head" if self.heads else "visibility"

    @cached_property
    def subjects(self) -> tuple[Head, ...]:
        """What close-up views are aimed at: the heads or, if there are none, the whole asset framed like a head."""
        if self.heads:
            return self.heads
        points = self.surface.positions[np.unique(self.surface.triangles)]
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return (_framed(centre, 2.05 * lengths(points - centre).max() / HEAD_WIDTH, _front(self.asset)),)

    @property
    def from_world(self) -> Array:
        return self.subjects[0].from_world

    def owners(self, points: Array) -> Array:
        """(N,) the subject that is nearest to each point."""
        if len(self.subjects) == 1:
            return np.zeros(len(points), int)
        centres = [transform(head.frame, np.array(HEAD_CENTRE)) for head in self.subjects]
        return np.argmin([lengths(points - centre) for centre in centres], axis=0)

    def share_of(self, number: int, surface: Surface) -> Surface:
        """The triangles of any version of the asset that are nearest to one subject."""
        if len(self.subjects) == 1:
            return surface
        return surface.only((self.owners(surface.positions) == number)[surface.triangles].any(axis=1))

    @cached_property
    def expressions(self) -> Expressions:
        return expressions_of(self.asset, self.surface, self.faces)

    @cached_property
    def hands(self) -> tuple[Array, ...]:
        """Each hand's vertices in the surface: from the rig, or else from its shape."""
        points = self.surface.positions
        owners = self.owners(points)
        reach = np.min([lengths(transform(head.from_world, points) - HEAD_CENTRE) for head in self.subjects], axis=0)
        height = max(np.ptp(points[owners == number], axis=0).max() for number in np.unique(owners))
        hands = _limbs(self.asset, ("leftHand", "rightHand"), ("hand", "wrist"))
        if not hands and (not self.heads or reach.max() > BUST):
            triangles = self.surface.triangles
            away = (reach[triangles].min(axis=1) > HEAD_WIDTH / 2) | (not self.heads)
            shaped = hands_by_shape(points, triangles[away], height) if away.any() else []
            # Braids of hair can look like fingers, but they end nearer to the head.
            hands = sorted(shaped, key=lambda own: -reach[own].mean())[: 2 * len(self.subjects)]
        return tuple(own for own in hands if 0 < np.ptp(points[own], axis=0).max() < LARGEST_HAND * height)


def _limbs(asset: Asset, bones: tuple[str, ...], words: tuple[str, ...]) -> list[Array]:
    """The vertices under each of a VRM's `bones` or, without those, under each topmost node with one of the `words`."""
    humanoid, parents, joints = rig.humanoid_bones(asset), asset.parents(), set(rig.joints_of(asset))
    mapped, named = [humanoid[bone] for bone in bones if bone in humanoid], rig.nodes_named(asset, *words)
    if not (mapped or named):
        return []
    carriers, pieces = rig.carriers(asset), asset.instances()
    shown_by = np.repeat([node for _, node in pieces], [len(asset.parts[part].positions) for part, _ in pieces])
    # Mesh names are used only if no joint matches. Their children, such as a sword in a hand, are then left out.
    for roots, follows in ((mapped or [node for node in named if node in joints], carriers), (named, shown_by)):
        tops = [root for root in roots if set(roots).isdisjoint(rig.ancestors(parents, root))]
        limbs = [_followers(asset, top, follows, joints) for top in tops]
        if limbs := [limb for limb in limbs if len(limb) >= FEWEST_VERTICES]:
            return limbs
    return []


def _followers(asset: Asset, top: int, follows: Array, joints: set[int]) -> Array:
    """The vertices that are skinned to a node or its descendants.

    If there are none, those that are rigidly attached.
    """
    nodes = rig.subtree(asset, top)
    skinned = np.flatnonzero(np.isin(follows, [node for node in nodes if node in joints]))
    return skinned if len(skinned) else np.flatnonzero(np.isin(follows, nodes))


def _heads_of_rig(asset: Asset, surface: Surface) -> tuple[Head, ...]:
    heads, sizes = [], areas(surface.positions, surface.triangles)
    for vertices in _limbs(asset, ("head",), ("head",)):
        own = np.isin(surface.triangles[:, 0], vertices) & (sizes > 0)
        if own.any():  # quantiles by area, so that horns and aerials do not set the size
            corners, weights = surface.positions[surface.triangles[own].ravel()], np.repeat(sizes[own], 3)
            low, high = np.quantile(corners, [0.04, 0.96], axis=0, weights=weights, method="inverted_cdf")
            heads.append(_framed((low + high) / 2, (high - low).mean() / HEAD_SIZE, _front(asset)))
    return tuple(sorted(heads, key=lambda head: -head.eye_distance))


def _front(asset: Asset) -> Array:
    """The way that a figure faces: +Z in glTF and in VRM 1.0, and −Z in VRM 0."""
    return np.array([0, 0, -1.0 if "VRM" in asset.document.get("extensions", {}) else 1.0])


def _framed(centre: Array, unit: float, front: Array) -> Head:
    frame = np.eye(4)
    frame[:3, :3] = (unit or 1) * normalised(np.array([np.cross((0, 1, 0), front), (0, 1, 0), front])).T
    frame[:3, 3] = centre - frame[:3, :3] @ HEAD_CENTRE
    return Head(frame)
