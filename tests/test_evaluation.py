"""Pose scores, discard curves and the refitted pose model."""

import csv
import json

import numpy as np
import pytest
from outside import DATA

from mien import quality
from mien.errors import InputError, MienWarning
from mien.io.tables import encode_csv
from mien.quality.evaluation.discard import discarding
from mien.quality.evaluation.impact import equal_error_rate
from mien.quality.evaluation.naming import match_names
from mien.quality.pose_neutrality.pose import PUBLISHED, iso_pose, iso_score, pose_model

needs_scores = pytest.mark.skipif(not (DATA / "scores").is_dir(), reason="needs the benchmarks' inputs")

SYP_LASSO = {
    (0, 0): (98.23, 98.71, 98.48, 99.88),
    (15, -15): (84.70, 85.80, 83.87, 98.37),
    (30, 0): (85.43, 86.53, 84.55, 97.14),
    (-30, 0): (77.71, 78.90, 76.17, 93.86),
    (0, 30): (72.02, 72.85, 69.63, 88.63),
    (0, -30): (64.34, 66.14, 62.86, 88.58),
    (0, -60): (0, 0, 0, 37.66),
}


def saved(path, rows):
    path.write_bytes(encode_csv(list(rows[0]), rows))
    return path


def turned_people(people=6, noise=0.0, seed=0):
    """Pairs whose similarities follow ArcFace's published model, and their samples' angles."""
    random, pairs, samples = np.random.default_rng(seed), [], []
    for person in range(people):
        samples.append({"file": f"p{person}/front.jpg", "yaw": 0, "pitch": 0})
        for at, (yaw, pitch) in enumerate(random.uniform(-35, 35, (40, 2)).tolist()):
            samples.append({"file": (name := f"p{person}/{at}.jpg"), "yaw": yaw, "pitch": pitch})
            similarity = float(pose_model().similarity(yaw, pitch) - noise * random.random())
            pairs.append({"a": f"p{person}/front.jpg", "b": name, "similarity": similarity, "mated": 1})
    return pairs, samples


@pytest.fixture
def scored():
    pairs, samples = turned_people(noise=0.1)
    return pairs, [{"file": row["file"], "Sharp ness": float(iso_pose(row["yaw"], row["pitch"]))} for row in samples]


@pytest.mark.parametrize("angles", SYP_LASSO)
def test_published_pose_models(angles):
    assert [pose_model(name).quality(*angles) for name in PUBLISHED] == pytest.approx(SYP_LASSO[angles], abs=0.01)


def test_iso_scores():
    assert iso_score([0, 30, -45, 60, 90, 170]).tolist() == [100, 75, 50, 25, 0, 0]
    assert iso_pose(10, -30) == pytest.approx(75)


@needs_scores
def test_iso_conformance_table():
    rows = list(csv.DictReader((DATA / "scores" / "ofiq-conformance.csv").read_text().splitlines(), delimiter=";"))
    cells = [(row[f"HeadPose{a}"], row[f"HeadPose{a}.scalar"]) for row in rows for a in ("Yaw", "Pitch", "Roll")]
    angles, scores = np.array(cells, float).T
    assert len(scores) == 84
    assert iso_score(angles).tolist() == scores.tolist()


@needs_scores
@pytest.mark.parametrize("start", [0.05, 0.1])
def test_paucs_are_those_of_the_reference_code(start):
    folder = DATA / "scores"
    found = quality.edc(folder / "edc-pairs.csv", folder / "edc-quality.csv", starting_error=start)
    rows = csv.DictReader((folder / "edc-expected.csv").read_text().splitlines())
    expected = {row["algorithm"]: float(row["pauc"]) for row in rows if float(row["target_starting_error"]) == start}
    assert found.pauc == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_pauc_is_that_of_the_obvious_loop(seed):
    random = np.random.default_rng(seed)
    similarity, scores, limit = random.random(200), random.integers(0, 3 + 10 * seed, (200, 2)), random.uniform(0.05, 1)
    errors, lower = similarity < np.quantile(similarity, 0.1), scores.min(axis=1)
    area = sum(
        errors[lower >= level].mean() * (min(np.mean(lower <= level), limit) - min(np.mean(lower < level), limit))
        for level in set(lower)
    )
    kinds = {"plain": scores, "stretched": np.exp(scores / 9), "swapped": scores[:, ::-1], "constant": 0 * scores}
    found = discarding(similarity, kinds | {"oracle": np.c_[similarity, similarity]}, starting_error=0.1, limit=limit)
    assert [found.pauc[name] for name in kinds] == pytest.approx([area, area, area, 0.1 * limit], abs=1e-12)
    assert found.ideal <= found.pauc["oracle"] <= min(area, 1.15 * found.ideal)


def test_non_mated_pairs_are_no_errors(scored):
    pairs, samples = scored
    strangers = [{"a": "p0/front.jpg", "b": f"p1/{at}.jpg", "similarity": -0.5, "mated": 0} for at in range(40)]
    assert quality.edc(pairs + strangers, samples).pauc == quality.edc(pairs, samples).pauc


@pytest.mark.parametrize("failure", [None, "NaN", "#N/A"])
def test_failed_scores_are_discarded_first(scored, failure):
    pairs, samples = scored
    worst = quality.edc(pairs, [row | {"Sharp ness": -1e9} if at % 41 == 5 else row for at, row in enumerate(samples)])
    with pytest.warns(MienWarning, match="6 for Sharp ness"):
        found = quality.edc(pairs, [r | {"Sharp ness": failure} if at % 41 == 5 else r for at, r in enumerate(samples)])
    assert found.pauc == worst.pauc


def test_directions_of_scores():
    pairs, samples = turned_people()
    rows = [row | {"blur": abs(row["pitch"]), "crisp": -abs(row["pitch"])} for row in samples]
    assert list(quality.edc(pairs, rows).pauc) == ["blur", "crisp"]
    found = quality.edc(pairs, rows, columns=["crisp", "pitch"], lower_better=["blur"]).pauc
    assert found["blur"] == found["crisp"] == found["pitch"] < 0.007
    assert list(quality.edc(pairs, samples).pauc) == ["pose_iso", "pose_lasso"]


@pytest.mark.parametrize("raw", ["", ".native"])
def test_ofiq_layout(scored, tmp_path, raw):
    pairs, samples = scored
    scores = [-1 if at == 3 else round(row["Sharp ness"]) for at, row in enumerate(samples)]
    lines = [f"C:\\photos\\{row['file']};1.5;{score};12" for row, score in zip(samples, scores, strict=True)]
    header = f"Filename;Sharpness{raw};Sharpness.scalar;assessment_time_in_ms;"
    (file := tmp_path / "ofiq.csv").write_text("\n".join([header, *lines]))
    plain = [{"file": row["file"], "Sharpness.scalar": score + 2} for row, score in zip(samples, scores, strict=True)]
    with pytest.warns(MienWarning, match="lack a score"):
        assert quality.edc(pairs, file).pauc == quality.edc(pairs, plain).pauc


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeffScores, March\n\n" + text,
        lambda text: text.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
        lambda text: text.replace("file,", ",", 1).replace("\n", ",note\n"),
        lambda text: "\n".join(f"{at or ''},{line}" for at, line in enumerate(text.splitlines())),
        lambda text: text.replace("file,", "Subject photo,", 1).replace(",", "\t"),
    ],
)
def test_tables_as_people_save_them(scored, tmp_path, change):
    pairs, samples = scored
    file = saved(tmp_path / "scores.csv", samples)
    file.write_text(change(file.read_text()), "utf-8")
    assert quality.edc(pairs, file).pauc == quality.edc(pairs, samples).pauc


@pytest.mark.parametrize(
    ("wanted", "known", "places"),
    [
        (["a/1.jpg", "b/1.jpg"], ["set/b/1.jpg", "set/a/1.jpg"], [1, 0]),
        (["/x/a/1.jpg", "/x/b/1.jpg"], ["a\\1.jpg", "./b/1.jpg"], [0, 1]),
        (["1.jpg", "2.jpg"], ["a/2.jpg", "b/1.jpg"], [1, 0]),
        (["1.jpg", "sub/1.jpg"], ["set/sub/1.jpg", "set/1.jpg"], [1, 0]),
        (["a/1.jpg", "a/2.jpg", "3.jpg"], ["set/a/1.jpg", "set/a/2.jpg", "set/b/3.jpg"], [0, 1, -1]),
        (["a/1.jpg"], ["b/1.jpg", "aa/1.jpg"], [-1]),
        (["1.jpg", "2.jpg"], ["1.jpg", "other/2.jpg"], [0, -1]),
        (["-1.jpg", "e\u0301.jpg"], ["é.jpg", "-1.jpg"], [1, 0]),
    ],
)
def test_names_match_across_folders(wanted, known, places):
    assert match_names(wanted, known).tolist() == places


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_that_could_mean_two_is_refused(order):
    with pytest.raises(InputError, match="could be"):
        match_names(*(["1.jpg", "2.jpg"], ["ann/1.jpg", "ann/2.jpg", "bo/1.jpg"])[::order])


def test_bad_tables_are_named(scored):
    pairs, samples = scored
    for bad_pairs, bad_samples, message in [
        (pairs, [samples[0] | {"Sharp ness": "7O"}, *samples[1:]], "line 2: Sharp ness is '7O'"),
        (pairs, [*samples, samples[0] | {"Sharp ness": 1}], "both about 'p0/front.jpg'"),
        (pairs, [row | {"file": row["file"] + "x"} for row in samples], "has no row in"),
        (pairs, [row | {"Sharp ness": "good"} for row in samples], "no column of scores"),
        ([row | {"mated": 0} for row in pairs], samples, "no mated pairs"),
        ([row | {"mated": "maybe"} for row in pairs], samples, "write 1 or 0"),
    ]:
        with pytest.raises(InputError, match=message):
            quality.edc(bad_pairs, bad_samples)
    with pytest.warns(MienWarning, match="left out 1 of 240 pairs"):
        assert quality.edc(pairs, samples[:-1]).pairs == 239


def test_fit_recovers_the_model_whichever_sample_comes_first():
    pairs, samples = turned_people()
    found = quality.fit([row | {"a": row["b"], "b": row["a"]} for row in pairs[::2]] + pairs[1::2], samples)
    angles = np.random.default_rng(1).uniform(-35, 35, (2, 100))
    assert found.model.quality(*angles) == pytest.approx(pose_model().quality(*angles), abs=0.1)
    assert found.people == 6
    assert found.held_out.pauc["refitted"] < found.held_out.pauc["iso"]
    assert found.model.covers(30, -30)
    assert not found.model.covers(40, 0)


def test_people_left_out_do_not_steer_their_own_scores():
    pairs, samples = turned_people(people=2)
    pairs[40:] = [row | {"similarity": 1 - row["similarity"]} for row in pairs[40:]]  # the opposite of the first
    held_out = quality.fit(pairs, samples).held_out
    assert held_out.pauc["refitted"] >= held_out.starting_error * held_out.limit


def test_a_person_who_matches_badly_is_not_favoured_for_it():
    pairs, samples = turned_people(people=2)
    pairs[40:] = [row | {"similarity": row["similarity"] - 0.3} for row in pairs[40:]]
    pauc = quality.fit(pairs, samples).held_out.pauc
    assert pauc["refitted"] == pytest.approx(pauc["arcface"], rel=0.02)


def test_fit_uses_only_neutral_mated_pairs_with_a_frontal_sample():
    pairs, samples = turned_people()
    extra = [("smiling", 0, "smile"), ("failed", None, ""), ("left", 50, ""), ("right", -50, "")]
    more = samples + [{"file": name, "yaw": yaw, "pitch": 0, "expression": face} for name, yaw, face in extra]
    ends = [("p0/front.jpg", "smiling", 1), ("p0/front.jpg", "failed", 1), ("left", "right", 1)]
    noise = [{"a": a, "b": b, "similarity": 0, "mated": m} for a, b, m in [*ends, ("p0/front.jpg", "p1/1.jpg", 0)]]
    with pytest.warns(MienWarning, match="1 lack angles and 1 have no sample .* and 1 show an expression"):
        assert quality.fit(pairs + noise, more).model == quality.fit(pairs, samples).model


def test_fit_refuses_what_it_cannot_learn_from(scored):
    pairs, samples = turned_people()
    for arguments, message in [
        ((pairs[:10], samples), "needs 26 mated pairs"),
        (scored, "no yaw and pitch"),
        (([row | {"similarity": 100 * row["similarity"]} for row in pairs], samples), "scale them"),
    ]:
        with pytest.raises(InputError, match=message):
            quality.fit(*arguments)


def test_equal_error_rate():
    random = np.random.default_rng(0)
    assert equal_error_rate(random.normal(2, 1, 20_000), random.normal(0, 1, 20_000)) == pytest.approx(0.1587, abs=0.01)
    assert equal_error_rate(np.array([0.8, 0.9]), np.array([0.1, 0.2])) == 0
    assert equal_error_rate(np.array([0.1, 0.2]), np.array([0.8, 0.9])) == 1
    assert equal_error_rate(np.ones(5), np.ones(7)) == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "version 2"), ({"coefficients": {}}, "not a pose model"), ({"yaw_range": 3}, "not a pose model")],
)
def test_other_json_is_no_pose_model(tmp_path, change, message):
    (file := tmp_path / "model.json").write_text(json.dumps(json.loads(pose_model().encode()) | change))
    with pytest.raises(InputError, match=message):
        pose_model(file)


def test_commands(cli, tmp_path):
    pairs, samples = turned_people(noise=0.1)
    pairs += [{"a": "p0/front.jpg", "b": f"p1/{at}.jpg", "similarity": at / 99, "mated": 0} for at in range(40)]
    rows = [row | {"<b>$x$": at} for at, row in enumerate(samples)]
    tables = "--pairs", saved(tmp_path / "p.csv", pairs), "--quality", saved(tmp_path / "q.csv", rows)
    model, page, plot = tmp_path / "model.json", tmp_path / "page.html", tmp_path / "plot.svg"
    fitted = json.loads(cli("quality", "fit", *tables, "-o", model, "--report", page, "--json").out)
    assert pose_model(model) == quality.fit(pairs, samples).model
    cells = {(cell["yaw"], cell["pitch"]): cell for cell in fitted["cells"]}
    assert cells[0, 0]["eer"] == 0 < cells[-30, -30]["eer"]

    done = cli("quality", "edc", *tables, "--pose-model", model, "-o", plot, "--report", page, "--json")
    pauc = json.loads(done.out)["pauc"]
    assert pauc["pose_model"] < pauc["<b>$x$"]
    assert "<b>$x$" not in page.read_text()
    assert b"<svg" in plot.read_bytes()
    for words in (["-o", tables[1]], ["--curves", tables[3]], ["--limit", 20], ["--columns", "nothing"]):
        done = cli("quality", "edc", *tables, *words)
        assert (done.code, len(done.errors)) == (1, 1)
