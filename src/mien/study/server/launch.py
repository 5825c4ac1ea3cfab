"""Opens a folder as a study, and serves it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mien.errors import InputError, about, collected_warnings
from mien.io.files import PathLike
from mien.study.server.answers import STORE, TOKEN
from mien.study.server.distorted import distorted_scene
from mien.study.server.plain_folder import plain_scenes
from mien.study.server.routes import observer_routes
from mien.study.server.task import Settings, Study
from mien.study.stimuli import MANIFEST
from mien.web.server.guard import owner_token
from mien.web.server.routes import application
from mien.web.server.running import Address, listen, running, until_interrupted
from mien.web.server.store import Json, Store
from mien.web.server.trial_session import TrialSession


def serve(folder: PathLike, *, ready: Callable[[Address], object] | None = None, **options: Any) -> None:
    """Run a study until Ctrl+C. The options are those of `serving`. `ready` is told the address, or it is printed."""
    until_interrupted(serving(folder, **options), ready, "Observers")


@contextmanager
def serving(
    folder: PathLike, *, host: str = "127.0.0.1", port: int = 8000, allow_hosts: Sequence[str] = (), **settings: Any
) -> Iterator[Address]:
    """Run a study in the background during the block. `settings` are the fields of `Settings`.

    `folder` is one from `distort`, or holds pictures, videos, meshes or splats. Answers go to its study.sqlite.
    """
    folder, chosen = Path(folder), Settings(**settings)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        with about(folder), collected_warnings() as said:
            study = _opened(folder, chosen, Path(stack.enter_context(TemporaryDirectory(prefix="mien-study-"))))
        store = stack.enter_context(closing(Store(folder / STORE, create=True)))
        if not store.adopt(study.design()):
            with about(store.path):
                change = _change(store.design(), study.design())
                raise InputError(f"holds answers, and since then {change}; undo that, or move this file to start anew")
        token = owner_token(folder / TOKEN)
        for message in said:  # now, and not when the server stops
            logging.getLogger("mien").warning("warning: %s", message)
        logging.getLogger("mien").info("%s", study.summary())
        app = application(study, observer_routes(TrialSession(study, store)), store, token)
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
