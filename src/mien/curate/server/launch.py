"""Opens a folder of heads, and serves it to raters."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mien.curate.server.answers import STORE, TOKEN
from mien.curate.server.heads import Heads, open_heads
from mien.curate.server.rater_session import RaterSession
from mien.curate.server.rater_store import RaterStore, tidy_name
from mien.curate.server.routes import rater_routes
from mien.curate.server.scheduling import Scheduler
from mien.curate.server.site import RatingSite
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.web.server.guard import owner_token
from mien.web.server.routes import application
from mien.web.server.running import Address, listen, running, until_interrupted


def serve(folder: PathLike, *, ready: Callable[[Address], object] | None = None, **options: Any) -> None:
    """Collect ratings until Ctrl+C, with the options of `serving`. `ready` is told the address, or it is printed."""
    until_interrupted(serving(folder, **options), ready, "Raters")


@contextmanager
def serving(
    folder: PathLike,
    *,
    expert: str = "expert",
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_hosts: Sequence[str] = (),
    seed: int = 0,
) -> Iterator[Address]:
    """Collect ratings in the background during the block, in the folder's ratings.sqlite.

    `folder` has portraits/ID.jpg or .png. With a heads.csv, the rater named `expert` gets the heads that teach most.
    """
    with about("--expert"):
        folder, expert = Path(folder), tidy_name(expert)
    heads = open_heads(folder, seed)
    with listen(host, port) as listener, closing(RaterStore(folder / STORE, create=True)) as store:
        with about(store.path), store.transaction():
            _reconcile(store, heads)
            store.respell(expert)
        token = owner_token(folder / TOKEN)
        order = "" if heads.values is not None else " There is no heads.csv, so no model picks the expert's heads."
        summary = f"Heads: {len(heads.portraits):,}. The expert is the rater named {expert!r}.{order}"
        logging.getLogger("mien").info("%s", summary)
        desk = RaterSession(store, Scheduler(heads, store, expert).batch, expert)
        app = application(RatingSite(heads, store, expert), rater_routes(desk), store, token)
        with running(app, listener, [host, *allow_hosts]) as url:
            yield Address(url, token)


def _reconcile(store: RaterStore, heads: Heads) -> None:
    """An id must keep meaning the picture that was rated. Heads without ratings may come, go and change."""
    seen = {(answer is not None, head, digest) for _, answer, head, digest in store.fields("id", "digest")}
    for is_rated, head, digest in sorted(seen):
        if head in heads.portraits and heads.digest(head) == digest:
            continue
        if is_rated:
            change = "changed" if head in heads.portraits else "removed"
            raise InputError(
                f"holds ratings of {head!r}, which was {change}; undo that, or move this file to start anew"
            )
        store.withdraw("id", head)
