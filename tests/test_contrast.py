import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from mien import quality
from mien.errors import InputError
from mien.face.measures.contrast import REGIONS, RELATIONS, contrast_features
from mien.face.measures.contrast_map import contrast_descriptor
from mien.face.photo_fit.photos import find_face
from mien.face.synthesis.portraits import Setting, Studio, sitter
from mien.io.images import encode_image
from mien.quality.recognition.recognisers import aligned, embed, load_recogniser, template_points
from mien.render import Light

PEOPLE = 5
BOTH = pytest.mark.parametrize("measure", [contrast_features, contrast_descriptor])
SMILE = {"mouthSmileLeft": 1, "mouthSmileRight": 1, "jawOpen": 0.15}


@pytest.fixture(scope="module")
def photos():
    """For each person: at rest, smiling in another light, and that with the mouth covered."""
    studio, people = Studio(), []
    other = replace(Setting(), roll=8, width=5.4, light=Light(((-0.2, 0.4, 0.85, 0.6),), ambient=0.15))
    for who in map(sitter, range(PEOPLE)):
        plain, smiling = (studio.photograph(studio.scene(who, e), s) for e, s in ((None, Setting()), (SMILE, other)))
        box = cv2.boundingRect(find_face(smiling).points[[2, 200, 57, 287], :2].astype(np.int32))
        people.append((plain, smiling, cv2.rectangle(smiling.copy(), box, (128, 128, 128), cv2.FILLED)))
    return people


@pytest.fixture(scope="module")
def faces(photos):
    return [find_face(image) for own in photos for image in own]


@BOTH
def test_any_rising_curve_keeps_every_sign_and_any_falling_one_flips_it(faces, measure):
    random = np.random.default_rng(0)
    for face, levels in zip(faces, [4, 16, 128] * PEOPLE, strict=True):
        # Few levels make many ties, and leave a curve of bytes room to rise strictly.
        image = (face.image // (256 // levels)).astype(np.uint8)
        curves = np.array([np.sort(random.choice(256, levels, replace=False)) for _ in "RGB"], np.uint8)
        toned, before = curves[np.arange(3), image], measure(image, face.points)
        assert before.any()
        assert np.array_equal(measure(toned, face.points), before)
        assert np.array_equal(measure(255 - toned, face.points), -before)
        assert np.array_equal(measure(255 - face.image, face.points), -measure(face.image, face.points))


def test_a_curve_that_merges_levels_makes_ties_but_reverses_nothing(faces):
    for face in faces:
        before = contrast_features(face.image, face.points)
        for gamma in (0.1, 0.45, 2.2, 8):
            toned = (255 * (face.image / 255) ** gamma).astype(np.uint8)
            assert (contrast_features(toned, face.points) * before >= 0).all()


@BOTH
def test_a_blank_is_all_ties_and_a_face_may_leave_the_picture(faces, measure):
    image, points = faces[0].image, faces[0].points
    assert not measure(np.full_like(image, 77), points).any()
    padded = np.pad(image[110:, :140], ((110, 0), (0, 116), (0, 0)), mode="edge")
    assert np.array_equal(measure(image[110:, :140], points - (0, 110, 0)), measure(padded, points))


def test_sinhas_relations_hold_on_lit_faces(faces):
    features = np.array([contrast_features(face.image, face.points) for face in faces[::3]])
    assert features.shape == (PEOPLE, 12)
    assert features.dtype == np.int8
    assert (features == 1).mean() > 0.85


@pytest.mark.parametrize("region", REGIONS)
def test_a_feature_is_about_the_regions_that_it_names(faces, region):
    outline = cv2.convexHull(faces[0].points[list(REGIONS[region]), :2].astype(np.int32))
    image = cv2.fillConvexPoly(np.zeros_like(faces[0].image), outline, (255, 255, 255))
    expected = [(brighter == region) - (darker == region) for darker, brighter in RELATIONS]
    assert contrast_features(image, faces[0].points).tolist() == expected


def test_a_cover_changes_only_the_cells_around_it(faces):
    bare, covered = (contrast_descriptor(face.image, faces[1].points) for face in faces[1:3])
    assert np.array_equal(bare[: len(bare) // 3], covered[: len(bare) // 3])
    assert not np.allclose(bare, covered)


def nearest(rows):
    """Whether each probe's most similar reference is its own person's."""
    probes = {row["b"] for row in rows if int(row["mated"])}
    best = [max((row for row in rows if row["b"] == b), key=lambda row: float(row["similarity"])) for b in probes]
    return [int(row["mated"]) for row in best]


@pytest.mark.parametrize("cut", [False, True])
def test_pairs_match_people_across_light_a_smile_and_a_cover(faces, cli, tmp_path, cut):
    labels = ["file,identity,reference"]
    for at, face in enumerate(faces):
        image = aligned(face.image, template_points(face.points)) if cut else face.image
        (tmp_path / f"{at}.png").write_bytes(encode_image(image))
        labels.append(f"{at}.png,{at // 3},{int(at % 3 == 0)}")
    (tmp_path / "labels.csv").write_text("\n".join(labels))
    words = ["quality", "pairs", tmp_path, "--recogniser", "contrast", "-o", tmp_path / "pairs.csv"]
    assert cli(*words, *["--aligned"] * cut).code == 0
    right = nearest(list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines())))
    assert len(right) == 2 * PEOPLE
    assert np.mean(right) >= 0.8


def test_synth_matches_turned_and_expressive_faces(tmp_path):
    made = quality.synth(tmp_path, identities=3, grid="2x1", max_yaw=15, expressions=1, recogniser="contrast")
    assert not made.matches.failures
    assert np.mean(nearest(made.matches.rows)) >= 0.9


def test_a_blank_picture_has_no_vector():
    with pytest.raises(InputError, match="no vector"):
        embed(load_recogniser("contrast"), np.zeros((112, 112, 3), np.uint8), None)
