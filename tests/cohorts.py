"""Generated people whose heads carry known changes."""

from dataclasses import dataclass

import numpy as np

import mien
from mien.asset.formats.build import mesh_asset
from mien.geometry.measure import vertex_normals
from mien.geometry.weld import compact


@dataclass
class People:
    points: np.ndarray  # (N, V, 3) in millimetres
    triangles: np.ndarray
    attributes: dict  # bmi, height and sex, which are correlated
    planted: dict  # (V, 3) the change for one unit of each

    def write(self, folder, ending=".ply"):
        """The meshes' folder and the attributes' file."""
        for number, points in enumerate(self.points):
            mien.save(mesh_asset(points, self.triangles), folder / "heads" / f"{number:03}{ending}")
        rows = zip(*self.attributes.values(), strict=True)
        lines = [
            f"{n:03},{bmi:.3f},{height:.2f},{'male' if sex else 'female'}" for n, (bmi, height, sex) in enumerate(rows)
        ]
        (folder / "people.csv").write_text("\n".join(["id,bmi,height,sex", *lines]))
        return folder / "heads", folder / "people.csv"


def people(count, seed=0):
    """Random identities. BMI swells the cheeks, height the chin and forehead, and sex the brow."""
    model, random = mien.head_model(), np.random.default_rng(seed)
    used, numbers = compact(model.shell, len(model.vertices))
    triangles, mean = numbers[model.shell], 1000 * model.vertices[used]
    marks, normals = model.landmarks.on(1000 * model.vertices), vertex_normals(mean, triangles)

    def bump(radius, *names):
        distances = np.linalg.norm(
            mean[:, None] - marks[[mien.face.landmarks.points.NAMES.index(n) for n in names]], axis=2
        )
        return np.exp(-((distances / radius) ** 2)).sum(axis=1)[:, None] * normals

    planted = {
        "bmi": 0.6 * bump(20, "lower_cheek_left", "lower_cheek_right"),
        "height": 0.35 * bump(22, "forehead", "lip_bottom"),
        "sex": 4 * bump(14, "eyebrow_center_left", "eyebrow_center_right"),
    }
    sex, (own_height, own_bmi) = random.integers(0, 2, count), random.standard_normal((2, count))
    height = 165 + 11 * sex + 7 * own_height
    attributes = {"bmi": 25 + 0.3 * (height - 170) + 1.5 * sex + 2.8 * own_bmi, "height": height, "sex": sex}
    sliders = model.prior.mean + random.standard_normal((count, model.prior.factor.shape[1])) @ model.prior.factor.T
    points = mean + 1000 * np.tensordot(sliders.astype(np.float32), model.identity.offsets[:, used], 1)
    for name, values in attributes.items():
        points += np.multiply.outer(values - values.mean(), planted[name])
    return People(points, triangles, attributes, planted)
