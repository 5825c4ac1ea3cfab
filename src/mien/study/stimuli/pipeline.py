"""Makes every stimulus of a head, and writes the folder."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, encode, flatten, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.gltf.write import file_of
from mien.errors import InputError, about, warn
from mien.face.landmarks.detection import LandmarksLike, face_of
from mien.geometry.measure import transform
from mien.io.files import PathLike
from mien.io.outputs.folder import OutputFolder, output_folder
from mien.runtime.batch import Progress
from mien.runtime.blas import one_thread
from mien.runtime.jit import threads
from mien.study.analysis.codes import DISTORTIONS
from mien.study.stimuli import store
from mien.study.stimuli.ball import Ball
from mien.study.stimuli.change import Change
from mien.study.stimuli.change_file import pack
from mien.study.stimuli.colour import Painter, textured_parts
from mien.study.stimuli.contact_sheet import CloseUp, contact_sheet, report_page
from mien.study.stimuli.head import RADIUS, SourceHead
from mien.study.stimuli.places import Place, landmark_places, random_centres, random_places
from mien.study.stimuli.rest_pose import still
from mien.study.stimuli.shape import noise, smooth
from mien.study.stimuli.simplify import simplify
from mien.study.stimuli.store import SHEET, SOURCE, Stimulus
from mien.web.reports.outputs import Outputs

LEVELS = (1, 2)
OF_TEXTURE = ("jpg", "resample")
WHOLE = "whole"

Words = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class _Made:
    """The stimuli of one ball. A distortion that changed nothing is absent."""

    reference: Array
    changes: dict[Stimulus, bytes]
    pictures: dict[Stimulus, Array]


def distort(
    asset: AssetLike,
    output: PathLike,
    *,
    points: Words = None,
    random: int | None = None,
    distortions: Words = None,
    levels: str | int | Iterable[int] | None = None,
    export: PathLike | None = None,
    whole: bool = False,
    landmarks: LandmarksLike = None,
    seed: int = 0,
    report: PathLike | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a head's stimuli into a folder that `serve` and `open_stimuli` can read.

    There is one stimulus for each point, distortion and level, unless it would change nothing.

    Parameters
    ----------
    asset : path or Asset
        The head.
    output : path
        The folder to write into. Earlier stimuli in it are replaced, unless they have answers. No other file is.
    points : str or iterable of str, optional
        Landmarks by name or code, such as "nose_tip", "eye" or "r10". By default all 32 are used.
    random : int, optional
        Use this many random points on the face in place of the landmarks.
    distortions : str or iterable of str, optional
        Any of smoothing, noise, simplification, compression and blur. By default all are used.
    levels : int, str or iterable of int, optional
        1, 2 or by default both. Level 2 is the stronger.
    export : path, optional
        Also write each stimulus as a complete GLB file into this folder.
    whole : bool, default False
        The same as `export`, into the sub-folder "whole" of `output`.
    landmarks : path or landmarks, optional
        Use these landmarks, and do not search for the face.
    seed : int, default 0
        Seeds the noise and the random points.
    report : path, optional
        An HTML file to write a self-contained page to.
    progress : callable, optional
        Called with the number of points that are done, and their total.

    Returns
    -------
    dict
        A summary: the numbers of `stimuli`, `points` and `bytes`, the ids that were `skipped`, and the paths of
        the `manifest` and the contact `sheet`.

    Raises
    ------
    InputError
        If the asset or an option is not valid, or no distortion changes anything.
    NoFaceError
        If no face is found on the asset.
    OutputError
        If the folder holds answers, or another file would be overwritten.
    """
    folder, places = Path(output), _places(points, random)
    kinds = _chosen(distortions, "distortion", {w: code for code, kind in DISTORTIONS.items() for w in (code, kind)})
    steps = _chosen(levels, "level", {str(level): level for level in LEVELS})
    if seed < 0:
        raise InputError(f"the seed is {seed}; give one from 0 up")
    if export is not None and whole:
        raise InputError("--whole is --export into the stimuli's own folder; give only one of them")
    exports = folder / WHOLE if whole else None if export is None else Path(export)
    asset = load(asset)
    inputs = [*asset.sources, *([Path(landmarks)] if isinstance(landmarks, str | os.PathLike) else [])]
    Outputs(report=report, inputs=inputs)
    entries = [_stimulus(*each) for each in product(places, kinds, steps)]
    with ExitStack() as stack:
        owned = stack.enter_context(store.stimuli_folder(folder, inputs))
        owned.check([store.MANIFEST, SOURCE, SHEET, *(entry.file for entry in entries)])
        if exports is not None:
            is_same = exports.resolve() == folder.resolve()
            exported = owned if is_same else stack.enter_context(output_folder(exports, inputs=inputs))
            exported.check(f"{name}.glb" for name in ("reference", *(entry.id for entry in entries)))
        with about(asset.file):
            surface = flatten(asset)
            face = face_of(surface, landmarks)
            (source,) = encode(still(asset, surface), SOURCE).values()
            head = SourceHead(store.read_source(folder, source), face.from_world)
            if random is None:
                centres = transform(face.from_world, np.array([face.landmarks[place.name] for place in places]))
            else:
                centres = random_centres(head, face, random, seed)
            kinds, notes = _possible(head, kinds)
            made = _each(partial(_make, head, kinds, steps, seed), list(zip(places, centres, strict=True)), progress)
            planned = [[_stimulus(place, *each) for each in product(kinds, steps)] for place in places]
            changes = {entry: data for ball in made for entry, data in ball.changes.items()}
            if not changes:
                raise InputError("none of these distortions changes anything at these points; choose others")
        if skipped := [entry.id for row in planned for entry in row if entry not in changes]:
            notes.append(f"left out {len(skipped)} stimuli that would change nothing, such as {skipped[0]}")
        name = _name(asset)
        titles = ["reference", *(f"{DISTORTIONS[k]} {level}" for k, level in product(kinds, steps))]
        rows = {
            r[0].landmark: [ball.reference, *map(ball.pictures.get, r)] for r, ball in zip(planned, made, strict=True)
        }
        facts = {
            "name": name,
            "seed": int(seed),
            "from_world": face.from_world.tolist(),
            "radius": RADIUS * face.eye_distance,
            "centres": dict(zip(rows, transform(face.frame, centres).tolist(), strict=True)),
            "stimuli": list(map(asdict, changes)),
            "skipped": skipped,
        }
        files = {SOURCE: source, SHEET: contact_sheet(titles, rows)} | {e.file: data for e, data in changes.items()}
        page = {Path(report): report_page(name, titles, rows, notes)} if report else {}
        store.write_stimuli(owned, facts, files, page)
        if exports is not None:
            _export(store.open_stimuli(folder), exported)
    for note in notes:
        warn(note)
    return {
        "folder": str(folder),
        "name": name,
        "stimuli": len(changes),
        "points": len(places),
        "distortions": kinds,
        "levels": steps,
        "skipped": skipped,
        "bytes": sum(map(len, files.values())),
        "manifest": str(folder / store.MANIFEST),
        "sheet": str(folder / SHEET),
        "export": None if exports is None else str(exports),
    }


def _words(given: str | int | Iterable[object], what: str) -> list[str]:
    items = (
        re.findall(r"[^,\s]+", given) if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    )
    if not (words := [str(item).lower() for item in items]):
        raise InputError(f"no {what} is named; name one, or leave the option out for all")
    return words


def _chosen(given: str | int | Iterable[object] | None, what: str, known: Mapping[str, Any]) -> list[Any]:
    """Return the values of `known` that the given words name, each once and in the order of `known`."""
    words = list(known) if given is None else _words(given, what)
    if unknown := [word for word in words if word not in known]:
        raise InputError(f"{unknown[0]!r} is not a {what}; use {', '.join(known)}")
    return list(dict.fromkeys(value for word, value in known.items() if word in words))


def _places(points: Words, random: int | None) -> list[Place]:
    if random is None:
        return landmark_places(None if points is None else _words(points, "point"))
    if points is not None:
        raise InputError("--random takes the place of the landmarks; give it or --points, not both")
    return random_places(random)


def _stimulus(place: Place, kind: str, level: int) -> Stimulus:
    return Stimulus(f"{place.name}-{kind}-{level}", place.part, place.name, place.side, kind, level)


def _name(asset: Asset) -> str:
    return asset.file.stem if asset.file else "head"


def _possible(head: SourceHead, kinds: list[str]) -> tuple[list[str], list[str]]:
    """Return the distortions that apply to this head, and a note about any that do not."""
    lost = [] if textured_parts(head) else [kind for kind in kinds if kind in OF_TEXTURE]
    names = " and ".join(DISTORTIONS[kind] for kind in lost)
    if lost == kinds:
        raise InputError(f"has no colour texture for {names}; choose smoothing, noise or simplification")
    return [kind for kind in kinds if kind not in lost], [f"left out {names}: there is no colour texture"] * bool(lost)


def _make(
    head: SourceHead, kinds: Sequence[str], levels: Sequence[int], seed: int, where: tuple[Place, Array]
) -> _Made:
    place, centre = where
    view = CloseUp(head, centre)
    made = _Made(view.of(Change()), {}, {})
    if not head.near(centre, RADIUS).any():  # a landmark on a part of the face that was cut away
        return made
    makers: dict[str, Callable[[Sequence[int]], list[Change]]] = {}
    if set(kinds) - set(OF_TEXTURE):
        ball = Ball(head, centre)
        makers |= {"smooth": partial(smooth, ball), "simp": partial(simplify, ball)}
        makers["noise"] = partial(noise, ball, seed=seed)
    if set(kinds) & set(OF_TEXTURE):
        painter = Painter(head, centre, textured_parts(head))
        makers |= {"jpg": painter.jpg, "resample": painter.resample}
    for kind in kinds:
        for level, change in zip(levels, makers[kind](levels), strict=True):
            if change:
                entry = _stimulus(place, kind, level)
                made.changes[entry], made.pictures[entry] = pack(change), view.of(change)
    return made


def _each(function: Callable[[Any], Any], items: Sequence[Any], progress: Progress | None = None) -> list[Any]:
    results, pool = [], ThreadPoolExecutor(threads())
    try:
        with one_thread():
            for result in pool.map(function, items):
                results.append(result)
                if progress:
                    progress(len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _export(stimuli: store.Stimuli, folder: OutputFolder) -> None:
    folder.write({"reference.glb": file_of(stimuli.source)})
    _each(lambda entry: folder.write({f"{entry.id}.glb": file_of(stimuli.asset(entry))}), stimuli.entries)
