import csv
import json

import numpy as np
import pytest
from outside import shared
from scipy.optimize import minimize
from scipy.special import ndtr

import mien
from mien import study
from mien.errors import OutputError
from mien.perception.facemap.table import read_jod_table
from mien.study.analysis import bayes
from mien.study.analysis.anova import linear_model
from mien.study.analysis.codes import DISTORTIONS, PARTS
from mien.study.analysis.pairs import JOD, Pairs
from mien.study.analysis.sampling import information_gains
from mien.study.analysis.trials import trials_of

HEADER = "observer,scene,condition_A,condition_B,is_A_selected"


def from_wins(wins):
    cells = [(i, j) for (i, j), count in np.ndenumerate(wins) for _ in range(count)]
    rows = (
        {"observer": k % 5, "condition_A": i, "condition_B": j, "is_A_selected": 1} for k, (i, j) in enumerate(cells)
    )
    return trials_of(rows)


def simulated(truth, counts, seed=0, scene=lambda observer: "s"):
    """Rows of simulated observers. `truth` maps an observer to JODs."""
    random, rows = np.random.default_rng(seed), []
    for observer, count in enumerate(counts):
        jods = truth(observer)
        for _ in range(count):
            a, b = random.choice(len(jods), 2, replace=False)
            won = int(random.random() < ndtr((jods[a] - jods[b]) / JOD))
            rows.append(dict(zip(HEADER.split(","), (observer, scene(observer), f"c{a}", f"c{b}", won), strict=True)))
    return rows


def written(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    return path


def jods(result):
    return np.array([row["jod"] for row in result.rows])


@pytest.fixture(scope="module")
def facemap_rows():
    """A simulated FaceMap study in which the eye and level 2 are more visible, and the side does not matter."""
    random, rows = np.random.default_rng(1), []
    conditions = [(p, d, level) for p in PARTS for d in DISTORTIONS for level in (1, 2)] + [
        ("ref", "ref", k) for k in range(5)
    ]
    scores = [0 if p == "ref" else -0.5 * level - 1.5 * (p == "r10") for p, _, level in conditions]
    for trial in range(12_000):
        pair, row = random.choice(195, 2, replace=False), {"observer": trial // 1000, "scene": "head"}
        for letter, (part, distortion, level) in zip("AB", (conditions[k] for k in pair), strict=True):
            side = random.choice(["left", "right"]) if part in list(PARTS)[6:] else ""
            row |= {
                f"{k}_{letter}": v
                for k, v in {"part": part, "distortion": distortion, "level": level, "side": side}.items()
            }
        rows.append(row | {"is_A_selected": int(random.random() < ndtr((scores[pair[0]] - scores[pair[1]]) / JOD))})
    return rows


@pytest.mark.parametrize(("method", "within"), [("pwcmp", 1e-4), ("bayes", 0.05)])
def test_three_in_four_answers_are_one_jod(method, within):
    result = study.scale(from_wins([[0, 25, 0], [75, 0, 25], [0, 75, 0]]), method=method, bootstrap=0)
    assert jods(result) == pytest.approx([-1, 0, 1], abs=within)


@pytest.mark.parametrize("seed", range(4))
def test_pwcmp_minimises_its_published_cost(seed):
    wins = np.random.default_rng(seed).poisson(1.5, (6, 6))  # with a diagonal, gaps and unanimous pairs
    wins += np.roll(np.eye(6, dtype=int), 1, 1)
    i, j = np.nonzero(wins + wins.T)
    c, n = wins[i, j], (wins + wins.T)[i, j]
    k = np.where(c == 0, 1, np.where(c == n, c - 1, c))

    def cost(q):
        p = ndtr((q[i] - q[j]) / JOD)
        a = p[:, None] ** k * (1 - p[:, None]) ** (n - k)
        return q.sum() ** 2 - (c * np.log(p) + (n - c) * np.log(1 - p) + np.log((a / a.sum(0)).sum(1) + 0.1)).sum()

    expected = minimize(cost, np.zeros(6), jac="3-point", tol=1e-10).x
    assert jods(study.scale(from_wins(wins), method="pwcmp", outliers="none", bootstrap=0)) == pytest.approx(
        expected, abs=1e-4
    )


def test_unanimous_answers_stay_bounded_and_pwcmp_warns():
    trials = from_wins([[0, 0, 0], [10, 0, 0], [0, 10, 0]])
    result = study.scale(trials)
    assert np.all((np.diff(jods(result)) > 1) & (np.diff(jods(result)) < 4))
    assert all(-10 < row["jod_low"] < row["jod"] < row["jod_high"] < 10 for row in result.rows)
    with pytest.warns(mien.MienWarning, match="always win"):
        study.scale(trials, method="pwcmp", bootstrap=5)


def test_a_few_even_answers_claim_no_certainty():
    assert min(row["jod_high"] for row in study.scale(from_wins([[0, 1], [1, 0]])).rows) > 0.7


def test_a_disconnected_design_lists_its_groups():
    with pytest.raises(mien.MienError, match=r"2 groups: \(0, 1\); \(2, 3\)"):
        study.scale(from_wins([[0, 3, 0, 0], [1, 0, 0, 0], [0, 0, 0, 2], [0, 0, 2, 0]]))


def test_the_default_outlier_test_finds_the_contrary_and_spares_the_diligent():
    truth = np.linspace(0, 4, 30)
    trials = trials_of(simulated(lambda o: truth * (-1 if o == 5 else 1), [900, *[120] * 15]))
    assert study.scale(trials, bootstrap=0).removed == ["5"]
    assert "0" in study.scale(trials, outliers="sum", bootstrap=0).removed
    assert study.scale(trials, outliers="none", bootstrap=0).removed == []


def test_observers_who_disagree_widen_the_intervals():
    tastes = np.random.default_rng(0).normal(0, 1, (20, 6)) + np.arange(6)
    alike, varied = (trials_of(simulated(truth, [200] * 20)) for truth in (lambda _: np.arange(6), tastes.__getitem__))
    widths = [
        np.mean([r["jod_high"] - r["jod_low"] for r in study.scale(t, outliers="none").rows]) for t in (alike, varied)
    ]
    assert widths[1] > 2 * widths[0]


def test_a_reference_is_zero_and_scenes_split(cli, tmp_path):
    rows = simulated(
        lambda o: np.arange(4) * (1 if o % 2 else -1), [150] * 6, scene=lambda o: "=up" if o % 2 else "down"
    )
    run = cli(
        "study",
        "scale",
        written(tmp_path / "t.csv", rows),
        "--per",
        "Scene",
        "--reference",
        "c0",
        "-o",
        tmp_path / "j.csv",
        "--plot",
        tmp_path / "j.svg",
        "--report",
        tmp_path / "j.html",
    )
    table = {(r["scene"], r["condition"]): r for r in csv.DictReader((tmp_path / "j.csv").read_text().splitlines())}
    assert run.code == 0
    assert [table["down", "c0"][k] for k in ("jod", "jod_low", "jod_high")] == ["0.0"] * 3
    assert float(table["down", "c3"]["jod_high"]) < -2 < 2 < float(table["'=up", "c3"]["jod_low"])
    assert "<td>=up</td>" in (tmp_path / "j.html").read_text()
    assert cli("study", "scale", tmp_path / "t.csv", "-o", tmp_path / "t.csv").code == 1


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Study\n\nOBSERVER;Condition A;Condition B;Is A Selected\n1;x;y;TRUE\n\n1;x;y;1,0\n2;x;y;no\n2;y;x;0", None),
        ("who,left,right,key\n1,x,y,1\n1,x,y,1\n2,x,y,2\n2,y,x,2\n", "observer=who,a=left,b=right,choice=key"),
        ("observer,l,r,best\n1,x,y,x\n1,x,y,x\n2,x,y,y\n2,y,x,x\n", "a=l,b=r,winner=best"),
        ("observer,w,l\n1,x,y\n1,x,y\n2,y,x\n2,x,y\n", {"winner": "w", "loser": "l"}),
    ],
)
def test_other_layouts_give_the_same_scale(tmp_path, text, columns):
    (tmp_path / "clean.csv").write_text(f"{HEADER}\n1,s,x,y,1\n1,s,x,y,1\n2,s,x,y,0\n2,s,y,x,0\n")
    (tmp_path / "other.csv").write_text(text)
    assert study.scale(tmp_path / "other.csv", columns=columns).rows == study.scale(tmp_path / "clean.csv").rows


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (f"{HEADER}\n1,s,x,y,0.5\n", (), "line 2: is_a_selected is '0.5'"),
        (f"{HEADER}\n1,s,x,y,0\n1,s,x,y,2\n", (), "line 3"),
        (f"{HEADER}\n1,s,x,,1\n", (), "line 2: condition_b is empty"),
        (f"{HEADER}\n", (), "no trials"),
        (f"{HEADER}\n1,s,x,x,1\n", (), "from 2 to 5,000"),
        ("left,right,key\nx,y,1\n", (), "--columns"),
        (f"{HEADER}\n1,s,x,y,1\n", ("--by", "part"), "choose among condition"),
        (f"{HEADER}\n1,s,x,y,1\n", ("--reference", "z"), "is not one condition"),
        (f"{HEADER}\n1,s,x,y,1\n", ("--method", "elo"), "bayes, pwcmp"),
        (HEADER + "".join(f"\n1,s,{k},{k + 1},1" for k in range(5000)), (), "5,001 conditions"),
    ],
    ids=range(10),
)
def test_bad_tables_name_their_fault(cli, tmp_path, text, flags, message):
    (tmp_path / "t.csv").write_text(text)
    run = cli("study", "scale", tmp_path / "t.csv", *flags)
    assert (run.code, len(run.errors)) == (1, 1)
    assert message in run.errors[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_is_a_spanning_tree_without_excluded_pairs(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(12, 90))
    wins, excluded = random.poisson(0.2 * seed, (count, count)), random.random((count, count)) < 0.2
    batch = study.next_batch(wins, excluded=excluded, random=seed)
    assert len(batch) == count - 1
    assert not Pairs.of(count, *batch.T)[0].groups().any()
    assert not (excluded | excluded.T)[tuple(batch.T)].any()
    excluded[3] = True
    with pytest.raises(mien.MienError, match="cut some conditions off"):
        study.next_batch(wins, excluded=excluded)


def test_the_gain_is_near_the_mutual_information():
    found = bayes.posterior(Pairs.of_matrix(np.array([[0, 6, 1], [2, 0, 0], [0, 1, 0]])))
    draws = np.random.default_rng(0).multivariate_normal(found.scores, found.covariance, 200_000)

    def entropy(p):
        return -p * np.log(p + 1e-300) - (1 - p) * np.log(1 - p + 1e-300)

    for i, j in ((0, 1), (0, 2), (1, 2)):
        chance = ndtr(draws[:, i] - draws[:, j])
        assert information_gains(found)[i, j] == pytest.approx(
            entropy(chance.mean()) - entropy(chance).mean(), rel=0.05
        )


def test_active_sampling_beats_random_pairs_without_inflating_the_scale(cli):
    run = cli("study", "simulate", "--conditions", 50, "--spread", 8, "--observers", "10,30", "--runs", 8, "--json")
    result = json.loads(run.out)
    few, many = result["results"]
    assert many["error"] < min(0.9 * many["random_error"], 0.75 * few["error"])
    assert 0.85 < many["slope"] < 1.1
    assert 0.88 < many["coverage"] < 0.99
    assert result["observers_needed"] > 30


def test_a_study_becomes_a_map_that_steers(cli, facemap_rows, small_file, tmp_path):
    trials = written(tmp_path / "t.csv", facemap_rows)
    assert cli("study", "map", trials, "-o", tmp_path / "map.csv").code == 0
    table = read_jod_table(tmp_path / "map.csv")
    assert len(table) == 6
    assert np.sort(table["overall"])[[15, -1]] == pytest.approx([0.75, 2.25], abs=0.3)
    assert cli("lod", small_file, "--ratio", 0.3, "--table", tmp_path / "map.csv", "-o", tmp_path / "l.glb").code == 0
    run = cli(
        "study",
        "scale",
        trials,
        "--by",
        "part,level,distortion",
        "--reference",
        "ref",
        "--plot",
        tmp_path / "p.png",
        "--json",
    )
    rows = json.loads(run.out)["results"]
    assert (len(rows), rows[0]["condition"], rows[0]["jod"]) == (191, "0_ref_ref", 0)
    partial = written(tmp_path / "some.csv", [r for r in facemap_rows if "m5" not in (r["part_A"], r["part_B"])])
    assert "these lack forehead" in cli("study", "map", partial).errors[0]


def test_anova_finds_the_planted_effects_and_no_others(facemap_rows):
    p = {row["factor"]: row["p"] for row in study.anova(trials_of(facemap_rows), interactions=True)}
    assert max(p.pop("level"), p.pop("part")) < 1e-6
    assert len(p) == 5
    assert min(p.values()) > 0.01


def test_the_scene_test_keeps_its_level_and_has_power():
    def p(seed, shift):
        rows = simulated(
            lambda o: np.arange(6) / 2 + shift * (o % 2) * (np.arange(6) == 2), [40] * 16, seed, lambda o: o % 2
        )
        return study.anova(trials_of(rows), outliers="none")[-1]["p"]

    assert 0.25 < np.mean([p(seed, 0) for seed in range(10)]) < 0.75
    assert p(0, 2) < 0.01


def test_the_linear_model_agrees_with_scipys_one_way_test(tmp_path):
    from scipy.stats import f_oneway

    random = np.random.default_rng(0)
    groups, values = random.integers(3, size=40), random.integers(1, 11, 40)
    expected = f_oneway(*(values[groups == k] for k in range(3)))
    assert linear_model(values, {"g": groups}, interactions=False)[0]["statistic"] == pytest.approx(
        expected.statistic, abs=1e-4
    )
    rows = [{"condition": g, "rating": v} for g, v in zip(groups, values, strict=True)]
    assert study.anova(written(tmp_path / "r.csv", rows))[0]["p"] == pytest.approx(expected.pvalue, rel=0.01)


@pytest.mark.parametrize("interactions", [False, True])
def test_the_linear_model_agrees_with_statsmodels_on_three_unbalanced_factors(interactions):
    from pandas import DataFrame
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    random = np.random.default_rng(0)
    a = random.choice(3, 300, p=[0.5, 0.3, 0.2])
    b = np.where(random.random(300) < 0.4, a, random.integers(4, size=300))  # correlated, so the type matters
    c = (random.random(300) < 0.25 + 0.15 * a).astype(int)
    values = 0.3 * a + 0.2 * b + 0.4 * c * (a == 1) + random.normal(size=300)
    factors = {"a": a.astype(str), "b": b.astype(str), "c": c.astype(str)}
    model = ols("y ~ (a + b + c) ** 2" if interactions else "y ~ a + b + c", DataFrame({"y": values, **factors})).fit()
    expected = anova_lm(model, typ=2).drop("Residual")
    assert abs(anova_lm(model, typ=1).loc["a", "F"] - expected.loc["a", "F"]) > 1

    rows = linear_model(values, factors, interactions=interactions)
    assert [row["factor"].replace(" × ", ":") for row in rows] == list(expected.index)
    assert [row["df"] for row in rows] == list(expected["df"])
    assert [row["statistic"] for row in rows] == pytest.approx(list(expected["F"]), abs=1e-4)
    assert [row["p"] for row in rows] == pytest.approx(list(expected["PR(>F)"]), rel=0.005)
    assert [row["share"] for row in rows] == pytest.approx(list(expected["sum_sq"] / model.centered_tss), abs=1e-4)


def test_with_an_empty_cell_each_term_is_tested_as_statsmodels_compares_nested_models():
    """`anova_lm(typ=2)` assumes a model of full rank, so the sums of squares are taken from separate fits."""
    from pandas import DataFrame
    from statsmodels.formula.api import ols

    random = np.random.default_rng(1)
    a, b = random.integers(3, size=(2, 120))
    b[(a == 2) & (b == 2)] = 0
    values, factors = 0.3 * a + random.normal(size=120), {"a": a.astype(str), "b": b.astype(str)}
    fits = {terms: ols(f"y ~ {terms}", DataFrame({"y": values, **factors})).fit() for terms in ("a", "b", "a + b")}
    cells = ols("y ~ cell", DataFrame({"y": values, "cell": (3 * a + b).astype(str)})).fit()
    nested = (fits["b"], fits["a + b"]), (fits["a"], fits["a + b"]), (fits["a + b"], cells)
    for row, (smaller, larger) in zip(linear_model(values, factors, interactions=True), nested, strict=True):
        assert row["df"] == smaller.df_resid - larger.df_resid
        assert row["statistic"] == pytest.approx((smaller.ssr - larger.ssr) / row["df"] / cells.mse_resid, abs=1e-4)


def test_the_functions_write_their_own_files_and_check_the_names_first(tmp_path):
    table = written(tmp_path / "trials.csv", simulated(lambda o: np.arange(4) / 2, [30] * 3, 0, lambda o: 0))
    study.scale(table, output=tmp_path / "jods.csv", plot=tmp_path / "jods.svg", bootstrap=0)
    study.anova(table, output=tmp_path / "anova.csv", report=tmp_path / "anova.html")
    study.simulate(tmp_path / "jods.csv", output=tmp_path / "plan.csv", observers=[2], runs=1)
    assert len(list(tmp_path.iterdir())) == 6
    for function in (study.scale, study.anova, study.map, study.simulate):
        with pytest.raises(OutputError):
            function(table, output=table)


def test_facemaps_published_table_is_reproduced():
    folder = shared("facemap")
    result = study.scale(
        sorted(folder.glob("head?_*.csv")), by="part,distortion", method="pwcmp", outliers="sum", bootstrap=0
    )
    lines = csv.DictReader((folder / "head-final-perartifact-jod.csv").read_text().splitlines())
    assert {r["condition"]: r["jod"] for r in result.rows} == pytest.approx(
        {r["condition"]: float(r["jod"]) for r in lines}, abs=1e-4
    )
    assert result.removed == ["059", "060", "076"]
