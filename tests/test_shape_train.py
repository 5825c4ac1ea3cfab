import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError, MienError, MienWarning
from mien.shape.autoencoder import training
from mien.shape.autoencoder.hierarchy import LENGTH, coarser, hierarchy, spirals_of
from mien.shape.autoencoder.model import load_model
from mien.shape.autoencoder.start import split_of
from mien.shape.autoencoder.training import train
from mien.shape.data.meshes import Meshes

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def heads(count, triangles=150):
    model, random = mien.head_model(), np.random.default_rng(0)
    kept, faces = coarser(model.vertices, model.shell, triangles)
    sliders = model.prior.mean + random.standard_normal((count, model.prior.factor.shape[1])) @ model.prior.factor.T
    points = 1000 * (model.vertices[kept] + np.tensordot(sliders, model.identity.offsets[:, kept], 1))
    return Meshes([f"{n:03}" for n in range(count)], [], points.astype(np.float32), faces, np.ones(count), {})


@pytest.fixture(scope="module")
def meshes():
    return heads(50)


@pytest.fixture(scope="module")
def trained(meshes):
    return train(meshes, latent=4, epochs=3)


def grid(side):
    x, y = np.indices((side, side)).reshape(2, -1)
    first = np.flatnonzero((x < side - 1) & (y < side - 1))[:, None]
    return np.c_[x, y, 0 * x].astype(float), np.r_[first + np.r_[0, side, side + 1], first + np.r_[0, side + 1, 1]]


def awkward(name):
    (points, triangles), random = grid(12), np.random.default_rng(1)
    return {
        "sheet": (points, triangles),
        "triangle": (np.eye(3), np.array([[0, 1, 2]])),
        "pieces": (random.random((300, 3)), np.arange(300).reshape(-1, 3)),
        "tangle": (random.random((40, 3)), random.random((300, 40)).argsort(axis=1)[:, :3]),
        "doubled": (np.r_[points, points, [[50, 0, 0]]], np.r_[triangles, triangles[:, ::-1], triangles + 144]),
        "line": (points * (1, 0, 0), triangles),
    }[name]


def test_a_spiral_goes_round_its_vertex_and_then_outwards():
    points, triangles = grid(5)
    spirals = spirals_of(points, triangles)
    offsets = points[spirals[12, 1:7]] - points[12]
    assert (np.cross(offsets, np.roll(offsets, -1, axis=0))[:, 2] == 1).all()
    assert (np.abs(points[spirals[12, 7:]] - points[12]).max(axis=1) == 2).all()
    assert spirals[0, :4].tolist() == [0, 5, 6, 1]  # from border to border
    assert all(len(set(spiral)) == LENGTH for spiral in spirals)


def test_each_level_has_about_a_quarter_and_spans_the_one_before():
    points, triangles = grid(40)
    for level in hierarchy(points, triangles)[:2]:
        assert 0.2 < len(level.kept) / len(points) < 0.35
        rebuilt = np.einsum("vk,vkc->vc", level.weights, points[level.kept][level.corners])
        assert np.linalg.norm(rebuilt - points, axis=1).mean() < 0.1
        points = points[level.kept]


@pytest.mark.parametrize("name", ["sheet", "triangle", "pieces", "tangle", "doubled", "line"])
def test_fused_layers_equal_plain_ones_on_any_mesh(name, monkeypatch):
    from plain_spirals import PlainSpirals, disagreement, outputs_and_gradients

    from mien.shape.autoencoder import network as module

    monkeypatch.setattr(module, "PIECE", 1)
    points, triangles = awkward(name)
    network, generator = module.SpiralNet(levels := hierarchy(points, triangles), 5), torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.06, generator=generator)
    shapes = torch.randn(9, len(points), 3, generator=generator)
    fused, plain = (outputs_and_gradients(form, network, shapes) for form in (network, PlainSpirals(network, levels)))
    assert disagreement(fused, plain) < 1e-4


def test_the_default_starts_as_pca_and_stays_near_with_few_meshes(meshes, trained):
    start = train(meshes, latent=4, epochs=0)
    assert start.errors == pytest.approx(start.pca_errors, rel=1e-3)
    assert start.model.latents == pytest.approx(start.model.pca_latents, abs=1e-3)
    assert trained.errors.mean() < 1.03 * trained.pca_errors.mean()


def test_the_spiral_part_learns_a_turn_that_pca_cannot(meshes):
    turns = Rotation.from_euler("y", np.linspace(-80, 80, 50)[:, None], degrees=True).as_matrix()
    found = train(replace(meshes, points=np.float32(meshes.points[0] @ turns)), latent=1, epochs=15, batch=10)
    assert found.errors.mean() < 0.5 * found.pca_errors.mean()


def test_the_plain_network_learns(meshes):
    found = train(meshes, latent=4, epochs=6, batch=10, plain=True)
    assert found["network"] == "spiral"
    assert found.history[found.best_epoch, 1] < 0.8 * found.history[0, 1]
    assert found.model.encode(meshes.points) == pytest.approx(found.model.latents, abs=1e-4)


def test_held_out_meshes_have_no_say(meshes, trained):
    held, points = trained.model.held_out, meshes.points.copy()
    points[held] *= 1.5
    other = train(replace(meshes, points=points), latent=4, epochs=3)
    assert held.sum() == 5
    assert np.array_equal(other.history[1:], trained.history[1:])
    assert np.array_equal(other.model.latents[~held], trained.model.latents[~held])


def test_each_part_gets_its_share_of_the_labels():
    for seed in range(20):
        labelled = np.random.default_rng(seed).permutation(200) < 50
        split = split_of(labelled, 0.2, seed)
        assert sorted(np.concatenate(split)) == list(range(200))
        assert [labelled[rows].sum() for rows in split] == [35, 5, 10]


def planted(folder, count):
    """The target shows only in a faint bump, and goes with the head's height. Every tenth row lacks it."""
    meshes, random = heads(count), np.random.default_rng(3)
    height = np.ptp(meshes.points[..., 1], axis=1)
    target = 0.5 * (height - height.mean()) / height.std() + random.standard_normal(count)
    meshes.points[:, :3, 2] += target[:, None]
    lines = [
        f"{name},{t if n % 10 else ''},{h}"
        for n, (name, t, h) in enumerate(zip(meshes.ids, target, height, strict=True))
    ]
    (folder / "people.csv").write_text("\n".join(["id,t,height", *lines]))
    return meshes, target, {"attributes": folder / "people.csv", "target": "t", "bias": "height"}


def test_attributes_bring_a_faint_one_into_the_latents(tmp_path):
    meshes, target, options = planted(tmp_path, 400)
    found = train(meshes, latent=8, epochs=2, hold_out=0.5, **options)
    facts, model = found, found.model
    assert model.supervised
    assert facts["target_r"] > 0.75
    assert abs(facts["bias_r"]["height"]) < 0.25
    assert facts["error_mm"] < 1.2 * facts["pca_error_mm"]
    assert np.corrcoef(model.pca_latents @ np.linalg.lstsq(model.pca_latents, target)[0], target)[0, 1] < 0.6
    with pytest.raises(InputError, match="raise --latent"):
        train(meshes, latent=1, **options)


def test_the_correlation_loss_finds_the_target_and_drops_the_bias():
    from mien.shape.autoencoder.correlation import CorrelationLoss
    from mien.shape.autoencoder.start import Guide

    latents = np.random.default_rng(0).standard_normal((300, 3), np.float32)
    values = np.c_[latents[:, 0] + latents[:, 1], latents[:, 1]]
    values[::3] = np.nan
    split = split_of(np.isfinite(values[:, 0]), 0.1, 0)
    loss, rows = CorrelationLoss(Guide(values, np.ones(3), 1), split, torch.device("cpu")), split.training[:32]
    loss.refresh(latents)
    projections, known = loss.projections(latents), split.training[split.training % 3 > 0]
    assert np.corrcoef(projections, latents[:, 0])[0, 1] > 0.98
    assert np.corrcoef(projections[known], values[known, 1])[0, 1] == pytest.approx(0, abs=1e-4)
    loss(rows, batch := torch.tensor(latents[rows], requires_grad=True)).backward()
    assert np.array_equal(batch.grad.any(dim=1), np.isfinite(values[rows, 0]))


def test_the_loss_alone_teaches_the_plain_network(tmp_path):
    meshes, _, options = planted(tmp_path, 400)
    options = {"attributes": options["attributes"], "target": "t"}
    assert (
        train(meshes, latent=8, epochs=12, batch=8, plain=True, hold_out=0.3, **options).correlations["target_r"] > 0.8
    )


@pytest.mark.parametrize("plain", [False, True])
def test_an_interrupted_run_ends_the_same(tmp_path, monkeypatch, plain):
    def interrupt(what, done, total):
        if done == total - 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    meshes, _, options = planted(tmp_path, 40)
    options |= {"latent": 4, "epochs": 3, "batch": 16, "plain": plain}
    saving, steps = {"checkpoint": tmp_path / "state", "resume": True}, []
    with pytest.raises(KeyboardInterrupt):
        train(meshes, **options, **saving, progress=interrupt)
    with pytest.raises(InputError, match="other inputs or options"):
        train(meshes, **options, **saving, seed=1)
    resumed, whole = (
        train(meshes, **options, **saving, progress=lambda *said: steps.append(said)),
        train(meshes, **options),
    )
    assert steps == [("steps", 5, 6), ("steps", 6, 6)]
    assert np.array_equal(resumed.history, whole.history, equal_nan=True)
    assert resumed.model.to_bytes() == whole.model.to_bytes()


def test_a_saved_model_decodes_alike_and_loads_without_torch(meshes, trained, tmp_path):
    trained.save(path := tmp_path / "faces.model")
    model = load_model(path)
    assert (model.ids, model.supervised) == (meshes.ids, False)
    assert model.encode(meshes.points) == pytest.approx(model.latents, abs=1e-4)
    gaps = (model.decode(model.latents) - meshes.points)[model.held_out]
    assert np.linalg.norm(gaps, axis=2).mean(axis=1) == pytest.approx(trained.errors, rel=1e-3)
    with pytest.raises(InputError, match=r"shape \(M, 4\)"):
        model.decode(np.zeros(4))
    script = "import sys, mien.shape as s; s.load_model(sys.argv[1]).latents; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_damaged_model_is_named(trained, tmp_path):
    model, path = trained.model, tmp_path / "faces.model"
    data, levels = model.to_bytes(), [level._replace(kept=level.kept + 1000) for level in model.levels]
    changes = {"levels": levels, "ids": ["a"], "latents": model.latents * np.nan, "parameters": model.parameters[1:]}
    for damaged in (b"text", data[:5000], *(replace(model, **{k: v}).to_bytes() for k, v in changes.items())):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"faces\.model: is damaged"):
            load_model(path).decode(model.latents[:1])


def test_few_meshes(meshes):
    with pytest.warns(MienWarning, match="only 8 ways"):
        assert train(replace(meshes, ids=meshes.ids[:10], points=meshes.points[:10]), epochs=1).model.latents.shape == (
            10,
            8,
        )
    with pytest.raises(InputError, match="10 meshes or more"):
        train(replace(meshes, ids=meshes.ids[:9], points=meshes.points[:9]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent": 0}, "--latent"),
        ({"hold_out": 10}, "--hold-out"),
        ({"target": "bmi"}, "go together"),
        ({"attributes": "nowhere.csv", "target": "bmi"}, "nowhere.csv"),
        ({"device": "tpu"}, "cpu or cuda"),
        ({"device": "cuda"}, "use --device cpu"),
    ],
)
def test_options_are_checked_before_reading(options, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(MienError, match=message):
        train("no such folder", **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_a_card_trains_as_the_processor_does(tmp_path):
    meshes, _, options = planted(tmp_path, 60)
    on_cpu, on_card = (train(meshes, latent=4, epochs=3, device=device, **options) for device in ("cpu", "cuda"))
    assert on_card.history[1:] == pytest.approx(on_cpu.history[1:], rel=0.02)
    assert on_card.model.encode(meshes.points) == pytest.approx(on_card.model.latents, abs=1e-2)


def test_the_command_finishes_and_then_lists_failed_files(cli, tmp_path):
    meshes, folder, model = heads(12, 2000), tmp_path / "heads", tmp_path / "faces.model"
    for name, points in zip(meshes.ids, meshes.points, strict=True):
        mien.save(mesh_asset(points, meshes.triangles), folder / f"{name}.ply")
    (folder / "bad.ply").write_text("no mesh")
    assert "is an input" in cli("shape", "train", folder, "-o", folder / "000.ply").errors[0]
    words = "--latent", 3, "--epochs", 1, "--units", "mm", "--json", "--report", tmp_path / "r.html"
    run = cli("shape", "train", folder, "-o", model, *words)
    facts = json.loads(run.out)
    assert (run.code, facts["meshes"], list(facts["failures"])) == (1, 12, [str(folder / "bad.ply")])
    assert "Steps: 1 of 1" in run.errors
    assert any(line.startswith("error:") and "bad.ply" in line for line in run.errors)
    assert load_model(model).ids == meshes.ids
    assert (tmp_path / "r.html").read_text("utf-8").count("data:image/jpeg") == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["faces.model", "heads", "r.html"]
