"""What timing.py runs. A case takes the scale, 1 or 10, and runs in an empty folder."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import timing_inputs as inputs
import timing_peers as peers

import mien
from mien import curate, expression, quality, shape, study
from mien.cli.options import jobs_for
from mien.curate import server as curate_live
from mien.runtime.jit import threads
from mien.study.stimuli import open_stimuli

CASES = []


@dataclass(frozen=True)
class Job:
    size: str
    library: Callable | None
    words: Sequence | None  # after the command's name; None if there is no command
    peer: peers.Peer | None = None
    environment: dict | None = None


@dataclass(frozen=True)
class Server:
    size: str
    visits: str
    serving: Callable
    source: Path
    visit: Callable  # of the URL

    def folder(self):
        return shutil.copytree(self.source, tempfile.mkdtemp(dir="."), dirs_exist_ok=True)


def case(name, scales=(1, 10)):
    return lambda make: CASES.append((name, (make, scales))) or make


def job(size, function, /, *arguments, words=(), peer=None, own=None, **options):
    """The same call both ways. `words` are for the command only, and `own` for the library only."""
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    return Job(size, partial(function, *arguments, **options, **(own or {})), [*arguments, *flags, *words], peer)


def head(scale):
    file = inputs.heads(40_000 * scale) / "head.glb"
    return file, f"{mien.load(file).triangle_count:,} triangles"


def on_head(function, *words, **options):
    return lambda scale: job(head(scale)[1], function, head(scale)[0], words=words, **options)


for group in ("", "study ", "quality ", "expression ", "curate ", "shape "):
    case(f"{group}--help", [1])(lambda _: Job("", None, []))


@case("demo", [1])
def _(_):
    return job("the bundled head, its only input", mien.demo, output="out")


@case("optimize")
def _(scale):
    (file, size), counts = head(scale), (8000, 4000, 2000, 1000)
    peer = peers.gltfpack(file, *(count / (40_000 * scale) for count in counts))
    return job(f"{size} to four judged levels", mien.optimize, file, output="out", peer=peer)


@case("lod")
def _(scale):
    file, size = head(scale)
    return job(f"{size} to 5%", mien.lod, file, ratio=0.05, words=("-o", "out.glb"), peer=peers.gltfpack(file, 0.05))


@case("lod", [1])
def _(_):
    (file, size), cache = head(1), {"NUMBA_CACHE_DIR": str(Path("kernels").absolute())}
    return Job(f"{size}, on the first run, which compiles", None, [file, "--ratio", 0.05, "-o", "out.glb"], None, cache)


@case("lod", [0])
def _(rounds):
    file = inputs.rigs(rounds) / "rig.glb"
    size, peer = f"a rig of {mien.load(file).triangle_count:,} triangles to 25%", peers.gltfpack(file, 0.25)
    return job(size, mien.lod, file, ratio=0.25, words=("-o", "out.glb"), peer=peer)


@case("load", ["glb", "ply", "obj"])
def _(ending):
    file, size = head(10)
    file = file.with_suffix(f".{ending}")
    return Job(f"{size}, {ending.upper()}", partial(mien.load, file), None, peers.reading(file))


@case("texture")
def _(scale):
    source, side, budget = (2048, 512, 22_000) if scale == 1 else (6464, 1600, 220_000)
    file, size = inputs.textured(source) / "head.glb", f"{source}² to {side}² and {budget // 1000} kB"
    peer = peers.jpeg(file, side, budget)
    return job(size, mien.texture, file, size=side, bytes=budget, words=("-o", "out.glb"), peer=peer)


@case("pack")
def _(scale):
    file, size = head(scale)
    return job(f"{size} to 150 kB", mien.pack, file, bytes=150_000, words=("-o", "out.glb"))


@case("splat")
def _(scale):
    count = 10_000 * scale
    size = f"{count:,} splats, 100 steps of the usual 3,000"
    return job(size, mien.splat, head(1)[0], count=count, steps=100, words=("-o", "out.ply"))


@case("compare")
def _(scale):
    file, size = head(scale)
    files = file, file.with_name("lod.glb")
    return job(f"{size} against 5%", mien.compare, *files, peer=peers.flip(*files))


case("landmarks")(on_head(mien.landmarks))
case("saliency")(on_head(mien.saliency, "-o", "map.npy"))


@case("study distort")
def _(scale):
    (file, size), points = head(scale), "nose_tip,eye_left,lip_bottom"
    return job(f"{size}, 30 stimuli of the usual 320", study.distort, file, output="out", points=points)


@case("study serve")
def _(scale):
    source, visit = inputs.stimuli(2 * scale), partial(inputs.answer_trials, people=scale, each=10)
    size = f"{len(open_stimuli(source).entries)} stimuli"
    return Server(size, f"{10 * scale} answers, with their meshes", study.serving, source, visit)


@case("study export")
def _(scale):
    folder = inputs.observed(6 * scale)
    peer = peers.program("pandas", "export", folder / "study.sqlite")
    return job(f"{300 * scale:,} answers", study.export, folder, output="out.csv", peer=peer)


def on_trials(function, note="", peer=None, **options):
    def make(scale):
        file, size = inputs.trials(60 * scale) / "trials.csv", f"{15_000 * scale:,} trials{note}"
        return job(size, function, file, words=("-o", "out.csv"), peer=peer and peer(file), **options)

    return make


_SCALED, _BY = ", 96 conditions, 100 resamplings", "part,distortion"
case("study scale")(on_trials(study.scale, _SCALED, peers.scaling, by=_BY))
case("study scale", [1])(on_trials(study.scale, f"{_SCALED}, `pwcmp`", by=_BY, method="pwcmp", outliers="sum"))
case("study anova")(on_trials(study.anova))
case("study map")(on_trials(study.map))


@case("study simulate")
def _(scale):
    size = f"{20 * scale} conditions, 2 runs of the usual 10"
    return job(size, study.simulate, conditions=20 * scale, runs=2)


def on_photos(function, *, peer=False, calm=False, note="", words=("-o", "out.csv"), **options):
    def make(scale):
        folder, own = inputs.photos(count := 50 * scale, calm), {"jobs": jobs_for(None, count)}
        rival = peers.program("mediapipe for the landmarks alone", "photos", folder) if peer else None
        return job(f"{count:,} photos of 512²{note}", function, folder, words=words, peer=rival, own=own, **options)

    return make


def on_scores(function, *words, peer=None):
    def make(scale):
        folder = inputs.scores(100 * scale)
        rival = peers.program(peer, "discard", folder) if peer else None
        tables = {name: folder / f"{name}.csv" for name in ("pairs", "quality")}
        return job(f"{14_400 * scale:,} pairs", function, words=words, peer=rival, **tables)

    return make


case("quality score")(on_photos(quality.score, peer=True))
case("quality edc")(on_scores(quality.edc, peer="pandas for one curve"))


@case("quality synth")
def _(scale):
    own = {"identities": scale, "jobs": jobs_for(None, 145 * scale)}
    size = f"{145 * scale:,} images, {scale} of the usual 100 people"
    return job(size, quality.synth, output="out", words=("-n", scale), own=own)


case("quality pairs")(on_photos(quality.pairs, note=", by ordinal contrast", recogniser="contrast"))
case("quality fit")(on_scores(quality.fit, "-o", "model.json"))
case("expression read")(on_photos(expression.read, peer=True))


@case("expression read")
def _(scale):
    file = inputs.videos(120 * scale) / "clip.mp4"
    peer = peers.program("mediapipe for the landmarks alone", "video", file)
    return job(f"{120 * scale:,} frames of 1280×720", expression.read, file, words=("-o", "out.csv"), peer=peer)


case("expression train")(on_photos(expression.train, words=(), output="model.npz"))


@case("expression pose", [0, 2])
def _(rounds):
    file = inputs.rigs(rounds) / "rig.glb"
    size, words = f"a rig of {mien.load(file).triangle_count:,} triangles", ("--as", "happy", "-o", "out.glb")
    return job(size, expression.pose, file, words=words, own={"expression": "happy"})


case("expression resting")(on_photos(expression.resting, calm=True))


@case("curate generate")
def _(scale):
    count = 200 * scale
    own = {"count": count, "jobs": jobs_for(None, count)}

    def library():
        curate.generate(tempfile.mkdtemp(dir="."), **own)

    return Job(f"{count:,} heads with 256² portraits", library, ["-n", count, "-o", "out"])


@case("curate serve")
def _(scale):
    visit = partial(inputs.answer_trials, people=2, each=30, named=True)
    visits = "60 ratings, half by the expert"
    return Server(f"{200 * scale:,} heads", visits, curate_live.serving, inputs.generated(200 * scale), visit)


@case("curate export")
def _(scale):
    folder = inputs.rated(6 * scale)
    peer = peers.program("pandas", "export", folder / "ratings.sqlite")
    return job(f"{300 * scale:,} ratings", curate.export, folder, output="out.csv", peer=peer)


def teaching(rated, splits, note, peer=None):
    folder, own = inputs.panel(max(rated, 1000), rated), {"jobs": min(threads(), splits or 1)}
    given = {"features": folder, "ratings": folder / "ratings.csv", "output": "model", "splits": splits}
    return job(
        f"{rated:,} heads, 60 sliders, 8 raters, {note}", curate.train, **given, own=own, peer=peer and peer(folder)
    )


case("curate train")(lambda scale: teaching(100 * scale, 0, "no table", peers.learning))
case("curate train", [1])(lambda _: teaching(200, 8, "8 splits of the usual 64"))


@case("curate apply")
def _(scale):
    folder, model = inputs.panel(count := 10_000 * scale, 200), inputs.curator() / "model"
    peer = peers.judging(inputs.panel(1000, 200), folder)
    return job(f"{count:,} heads", curate.apply, model, features=folder, words=("-o", "out.csv"), peer=peer)


def on_cohort(function, *words, note="", peer=None, attributes=False, **options):
    def make(scale):
        folder = inputs.cohort(count := 100 * scale)
        given = {"attributes": folder / "people.csv", "target": "bmi", "bias": "height,sex"} if attributes else {}
        size = f"{count:,} meshes of {len(mien.load(folder / 'heads/000.ply').parts[0].positions):,} vertices{note}"
        rival, own = peer and peer(folder / "heads"), {"jobs": jobs_for(None, count)}
        return job(size, function, folder / "heads", words=words, peer=rival, own=own, **given, **options)

    return make


case("shape space")(on_cohort(shape.space, "-o", "out.csv", peer=peers.components))
case("shape register")(on_head(shape.register, output="out"))


@case("shape lift")
def _(scale):
    folder = inputs.landmarks(count := 2000 * scale)
    size, peer = f"{count:,} shapes of 32 points", peers.lifting(folder)
    return job(size, shape.lift, folder / "flat.csv", words=("-o", "out.csv"), peer=peer)


case("shape train")(on_cohort(shape.train, "-o", "model.npz", note=", one epoch", epochs=1))
case("shape disentangle")(on_cohort(shape.disentangle, "-o", "out.csv", attributes=True))
