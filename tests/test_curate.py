import csv
import json

import numpy as np
import pytest
from panels import simulated_panel
from scipy.optimize import approx_fprime

import mien
from mien import curate
from mien.asset.formats.build import mesh_asset
from mien.curate.acceptability.active_learning import most_telling
from mien.curate.acceptability.comparison import measured
from mien.curate.acceptability.gaussian_process import GaussianProcess, observed
from mien.curate.acceptability.model import load_model
from mien.curate.acceptability.thresholds import needed, threshold

FEW = "too few ratings to promise"


def auc(rows, good):
    return measured(np.array([row["score"] for row in rows]), good)[-1]


def trained(folder, **options):
    return curate.train(
        folder, folder / "ratings.csv", folder / "model", **{"splits": 0, "false_accept": 0.1} | options
    )


def test_the_evidences_slopes_match_finite_differences():
    random = np.random.default_rng(0)
    values, votes = random.normal(size=(25, 3)), random.choice([0, 1, np.nan], (4, 25))
    seen, start = observed(votes, trusted := np.ones(3, bool)), random.normal(-1, 0.4, 8)

    def loss(logs):
        return GaussianProcess(np.exp(logs[:5]), np.exp(logs[5:]), trusted)._loss(values, seen)

    assert loss(start)[1] == pytest.approx(approx_fprime(start, lambda logs: loss(logs)[0], 1e-5), abs=1e-4)


@pytest.mark.parametrize(("rate", "count"), [(0.02, 49), (0.02, 130), (0.1, 25)])
def test_the_threshold_keeps_its_rate(rate, count):
    draws = np.random.default_rng(0).normal(size=(8000, count + 1))
    assert 0.6 * rate < np.mean([row[-1] > threshold(row[:-1], rate) for row in draws]) < rate + 0.005
    assert (
        np.isinf(threshold(draws[0, : needed(rate) - 1], rate)),
        np.isinf(threshold(np.zeros(needed(rate)), rate)),
    ) == (True, False)


def test_it_finds_the_sliders_that_matter_and_sorts_new_heads(tmp_path):
    good = simulated_panel(tmp_path, 0, heads=2300, rated=300, proxies=0)
    facts = trained(tmp_path, false_accept=0.05)
    assert {row["feature"] for row in facts["relevance"][:3]} == {"s0", "s1", "s2"}
    verdicts = np.array([row["verdict"] for row in curate.apply(tmp_path / "model", tmp_path)])
    assert ((verdicts[:300] == "accept") == good[:300]).all()  # the expert's own word stands
    verdicts, good = verdicts[300:], good[300:]
    assert max((verdicts[~good] == "accept").mean(), (verdicts[good] == "reject").mean()) < 0.1
    assert (verdicts[good] == "accept").mean() > 0.6


def test_a_model_is_used_without_a_file_and_saved_under_any_name(tmp_path):
    simulated_panel(tmp_path, 0, heads=80, rated=60, proxies=0)
    before = set(tmp_path.iterdir())
    result = curate.train(tmp_path, tmp_path / "ratings.csv", splits=0, false_accept=0.2)
    assert set(tmp_path.iterdir()) == before
    result.save(tmp_path / "taste.model")
    rows = curate.apply(tmp_path / "taste.model", tmp_path, output=tmp_path / "verdicts.csv")
    assert rows == curate.apply(result.model, tmp_path)
    assert len((tmp_path / "verdicts.csv").read_text().splitlines()) == 81


def test_a_few_sliders_are_found_among_many(tmp_path):
    good = simulated_panel(tmp_path, 4, heads=800, rated=250, proxies=2, sliders=120)
    assert {row["feature"] for row in trained(tmp_path)["relevance"][:3]} == {"s0", "s1", "s2"}
    assert auc(curate.apply(tmp_path / "model", tmp_path)[250:], good[250:]) > 0.9


def test_too_few_ratings_accept_nothing_and_chosen_heads_do_not_count(tmp_path):
    simulated_panel(tmp_path, 1, heads=200, rated=150, proxies=0)
    header, *lines = (tmp_path / "ratings.csv").read_text().splitlines()
    lines = [f"{line},{'model' if k > 20 else 'random'}" for k, line in enumerate(lines)]
    (tmp_path / "ratings.csv").write_text("\n".join([f"{header},chosen", *lines]))
    with pytest.warns(mien.MienWarning, match=FEW):
        trained(tmp_path, false_accept=0.05)
    with pytest.warns(mien.MienWarning, match="that takes 19 heads"):
        assert "accept" not in {row["verdict"] for row in curate.apply(tmp_path / "model", tmp_path)[150:]}


@pytest.mark.filterwarnings(f"ignore:.*{FEW}")
def test_proxies_help_most_on_the_heads_that_they_rated_and_a_contrary_one_is_dropped(tmp_path):
    good = simulated_panel(tmp_path, 2, heads=500, rated=40, proxies=5, proxies_rate=500)
    header, *lines = (tmp_path / "ratings.csv").read_text().splitlines()
    lines = [f"{line[:-1]}{1 - int(line[-1])}" if line.startswith("proxy1") else line for line in lines]
    (tmp_path / "all.csv").write_text("\n".join([header, *lines]))
    (tmp_path / "ratings.csv").write_text("\n".join([header, *(x for x in lines if int(x.split(",")[1][1:]) < 100)]))
    assert [proxy["kept"] for proxy in trained(tmp_path)["proxies"]] == [False, True, True, True, True]
    blind, with_ratings = (
        curate.apply(tmp_path / "model", tmp_path, ratings=r)[100:] for r in (None, tmp_path / "all.csv")
    )
    assert 0.7 < auc(blind, good[100:]) < auc(with_ratings, good[100:]) - 0.01


@pytest.mark.filterwarnings("ignore::mien.MienWarning")
@pytest.mark.parametrize("method", ["gp", "svc-ensemble"])
def test_proxies_and_the_expert_are_retrained_apart(tmp_path, method):
    good = simulated_panel(tmp_path, 3, heads=700, rated=200, proxies=3, proxies_rate=400, sliders=5)
    header, *lines = (tmp_path / "ratings.csv").read_text().splitlines()
    parts = {
        "first": [x for x in lines if int(x.split(",")[1][1:]) < 30],
        "proxies": lines[200:],
        "expert": lines[:200],
    }
    models, scores = [], []
    for name, own in parts.items():
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *own]))
        curate.train(
            tmp_path,
            tmp_path / f"{name}.csv",
            tmp_path / name,
            method=method,
            splits=0,
            update=models[-1] if models else None,
        )
        models.append(tmp_path / name)
        scores.append(auc(curate.apply(models[-1], tmp_path)[400:], good[400:]))
    first, second, third = map(load_model, models)
    assert scores[1] != scores[0] < scores[2] - 0.02
    assert all(np.array_equal(first.learned[name], second.learned[name]) for name in first.learned)
    assert np.isfinite(third.ratings.votes).sum(axis=1).tolist() == [200, 400, 400, 400]


def test_meshes_serve_as_features(tmp_path):
    random, points = np.random.default_rng(0), np.random.default_rng(1).normal(size=(30, 3))
    (tmp_path / "meshes").mkdir()
    for k, width in enumerate(widths := random.uniform(0.7, 1.3, 90)):
        shape = points * (width, 1, 1) + random.normal(0, 0.02, points.shape) + k
        mien.save(mesh_asset(shape, np.arange(30).reshape(-1, 3)), tmp_path / "meshes" / f"{k:03}.ply")
    lines = [f"Ann;{k};{'yes' if width > 1 else 'No'}" for k, width in enumerate(widths[:60])]
    (tmp_path / "r.csv").write_text("\n".join(["Rater;ID;Accept", *lines]))
    curate.train(tmp_path / "meshes", tmp_path / "r.csv", tmp_path / "m", expert="ann", splits=0, false_accept=0.2)
    assert auc(curate.apply(tmp_path / "m", tmp_path / "meshes", false_reject=0.2)[60:], widths[60:] > 1) > 0.9


def test_chosen_heads_teach_more_than_random_ones():
    def wrong(seed, active):
        values = np.random.default_rng(seed).normal(size=(700, 6))
        good, votes = np.hypot(*values[:, :2].T) < 1.2, np.full((1, 700), np.nan)
        votes[0, :40] = good[:40]
        for _ in range(8):
            left = np.flatnonzero(np.isnan(votes[0, :400]))
            chosen = most_telling(values, votes, left, 10) if active else left[:10]
            votes[0, chosen] = good[chosen]
        return (
            (GaussianProcess.learned(values, votes).predict(values, votes, np.arange(400, 700)) > 0) != good[400:]
        ).mean()

    chosen, drawn = (np.mean([wrong(seed, active) for seed in range(20)]) for active in (True, False))
    assert chosen < 0.9 * drawn


def test_the_commands_give_the_whole_table_and_a_report(cli, tmp_path):
    pytest.importorskip("xgboost")
    assert cli("curate", "generate", "-n", 60, "-o", tmp_path, "--pixels", 96).code == 0
    heads = list(csv.DictReader((tmp_path / "heads.csv").read_text().splitlines()))
    lines = [
        f"{who},{h['id']},{int(float(h['sex']) > cut)}" for who, cut in (("boss", 0), ("<b>", 0.1)) for h in heads[:45]
    ]
    (tmp_path / "r.csv").write_text("\n".join(["rater,id,accept", *lines]))
    common = "--features", tmp_path / "heads.csv"
    run = cli(
        "curate",
        "train",
        *common,
        "--ratings",
        tmp_path / "r.csv",
        "--expert",
        "boss",
        "--splits",
        2,
        "-o",
        tmp_path / "m",
        "--json",
    )
    assert len({row["method"] for row in json.loads(run.out)["results"]}) == 19
    assert FEW in run.errors[-1]
    assert (
        cli("curate", "apply", tmp_path / "m", *common, "-o", tmp_path / "v.csv", "--report", tmp_path / "r.html").code
        == 0
    )
    assert (tmp_path / "v.csv").read_text().startswith("id,score,verdict")
    page = (tmp_path / "r.html").read_text()
    assert (page.count("data:image/jpeg"), "&lt;b&gt;" in page, "at rest" in page) == (36, True, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rater,id,accept\nbob,h1,1\n", "no ratings by the expert 'expert'; its raters are bob"),
        ("rater,id,accept\nexpert,h1,7\n", "line 2: accept is '7'"),
        ("rater,id,accept\nexpert,zz,1\n", "no head 'zz'"),
        ("rater,id,accept\nexpert,h1,1\n", "it takes 3 of each"),
        ("id,accept\nh1,1\n", "no column 'rater'"),
    ],
)
def test_bad_ratings_name_their_fault(cli, tmp_path, text, message):
    simulated_panel(tmp_path, 0, heads=9, rated=9, proxies=0)
    (tmp_path / "r.csv").write_text(text)
    run = cli("curate", "train", "--features", tmp_path, "--ratings", tmp_path / "r.csv", "-o", tmp_path / "m")
    assert (run.code, message in run.errors[0], (tmp_path / "m").exists()) == (1, True, False)
    assert "is no model" in cli("curate", "apply", tmp_path / "r.csv", "--features", tmp_path).errors[0]
