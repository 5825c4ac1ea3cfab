"""Opens a folder as a study, and serves it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mien.errors import InputError, about, collected_warnings
from mien.io.files import PathLike
from mien.study.server.answers import STORE, TOKEN
from mien.study.server.distorted import distorted_scene
from mien.study.server.observer_session import ObserverSession
from mien.study.server.plain_folder import plain_scenes
from mien.study.server.routes import observer_routes
from mien.study.server.task import Settings, Study
from mien.study.stimuli import MANIFEST
from mien.web.server.guard import owner_token
from mien.web.server.routes import application
from mien.web.server.running import Address, listen, running, until_interrupted
from mien.web.server.store import Json, Store

__all__ = ["Address", "serve", "serving"]


def serve(
    folder: PathLike, *, task: str = "pairs", trials: int | None = None, training: int = 5,
    instructions: str | None = None, question: str | None = None, exclude: PathLike | None = None,
    sampler: str = "active", host: str = "127.0.0.1", port: int = 8000, allow_hosts: Sequence[str] = (), seed: int = 0,
    ready: Callable[[Address], object] | None = None,
) -> None:  # fmt: skip
    """Collect a study's answers in the browser until Ctrl+C is pressed.

    Parameters
    ----------
    ready : callable, optional
        Called with the `Address` once the server listens. By default the address is printed.

    The other parameters and the errors are those of `serving`.
    """
    server = serving(
        folder, task=task, trials=trials, training=training, instructions=instructions, question=question,
        exclude=exclude, sampler=sampler, host=host, port=port, allow_hosts=allow_hosts, seed=seed,
    )  # fmt: skip
    until_interrupted(server, ready, "Observers")


@contextmanager
def serving(
    folder: PathLike, *, task: str = "pairs", trials: int | None = None, training: int = 5,
    instructions: str | None = None, question: str | None = None, exclude: PathLike | None = None,
    sampler: str = "active", host: str = "127.0.0.1", port: int = 8000, allow_hosts: Sequence[str] = (), seed: int = 0,
) -> Iterator[Address]:  # fmt: skip
    """Run a study's server in the background during a `with` block. Answers go to study.sqlite in `folder`.

    Parameters
    ----------
    folder : path
        A folder from `distort`, or one that holds pictures, videos, meshes or splats.
    task : {"pairs", "rating"}, default "pairs"
        Whether observers choose between two conditions, or rate one from 1 to 10.
    trials : int, optional
        The number of trials for each observer. By default it is 250 pairs, or fewer in a small study, or one
        rating of each condition.
    training : int, default 5
        The number of practice trials. Their answers are stored separately.
    instructions : str, optional
        Plain text for the first screen. Separate paragraphs with an empty line.
    question : str, optional
        The question above each trial.
    exclude : path, optional
        A table of pairs never to show, with the columns condition_A and condition_B. Only for the pairs task.
    sampler : {"active", "random"}, default "active"
        How pairs are chosen. "active" picks those with the highest expected information gain.
    host : str, default "127.0.0.1"
        The address to listen on. "0.0.0.0" lets other machines in.
    port : int, default 8000
        The port to listen on. 0 picks a free one.
    allow_hosts : sequence of str, default ()
        Further host names by which people reach this machine. Requests that use other names are refused.
    seed : int, default 0
        Seeds the choice and the order of the trials.

    Yields
    ------
    Address
        The `url` for participants, and the owner's `token` and `results` page.

    Raises
    ------
    InputError
        If an option or the folder is not valid, the port is taken, or the stored answers belong to other stimuli.
    OutputError
        If the folder cannot be written.
    """
    folder = Path(folder)
    settings = Settings(
        task=task, trials=trials, training=training, instructions=instructions, question=question, exclude=exclude,
        sampler=sampler, seed=seed,
    )  # fmt: skip
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        with about(folder), collected_warnings() as warnings:
            study = _opened(folder, settings, Path(stack.enter_context(TemporaryDirectory(prefix="mien-study-"))))
        store = stack.enter_context(closing(Store(folder / STORE, create=True)))
        if not store.adopt(study.design()):
            with about(store.path):
                change = _change(store.design(), study.design())
                raise InputError(f"holds answers, and since then {change}; undo that, or move this file to start anew")
        token = owner_token(folder / TOKEN)
        for message in warnings:  # now, and not when the server stops
            logging.getLogger("mien").warning("warning: %s", message)
        logging.getLogger("mien").info("%s", study.summary())
        app = application(study, observer_routes(ObserverSession(study, store)), store, token)
        with running(app, listener, [host, *allow_hosts]) as url:
            yield Address(url, token)


def _opened(folder: Path, settings: Settings, scratch: Path) -> Study:
    try:
        if not folder.is_dir():
            raise InputError("is a file; name its folder" if folder.exists() else "no such folder")
        scenes = [distorted_scene(folder)] if (folder / MANIFEST).exists() else plain_scenes(folder, scratch)
    except OSError as error:
        raise InputError(f"cannot be made ready ({error.strerror}: {error.filename or scratch})") from error
    return Study(scenes, settings)


def _change(old: Json, new: Json) -> str:
    if old["task"] != new["task"]:
        return f"the task has changed from {old['task']} to {new['task']}"
    before, after = old["digests"], new["digests"]
    name = min(name for name in before | after if before.get(name) != after.get(name))
    return f"{name!r} was {'added' if name not in before else 'changed' if name in after else 'removed'}"
