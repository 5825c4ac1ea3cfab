"""Opens a folder of heads, and serves it to raters."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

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

__all__ = ["Address", "serve", "serving"]


def serve(
    folder: PathLike, *, expert: str = "expert", host: str = "127.0.0.1", port: int = 8000,
    allow_hosts: Sequence[str] = (), seed: int = 0, ready: Callable[[Address], object] | None = None,
) -> None:  # fmt: skip
    """Collect ratings of heads in the browser until Ctrl+C is pressed.

    Parameters
    ----------
    ready : callable, optional
        Called with the `Address` once the server listens. By default the address is printed.

    The other parameters and the errors are those of `serving`.
    """
    server = serving(folder, expert=expert, host=host, port=port, allow_hosts=allow_hosts, seed=seed)
    until_interrupted(server, ready, "Raters")


@contextmanager
def serving(
    folder: PathLike, *, expert: str = "expert", host: str = "127.0.0.1", port: int = 8000,
    allow_hosts: Sequence[str] = (), seed: int = 0,
) -> Iterator[Address]:  # fmt: skip
    """Run the rating server in the background during a `with` block. Ratings go to ratings.sqlite in `folder`.

    Parameters
    ----------
    folder : path
        A folder with portraits/ID.jpg or .png, and optionally a heads.csv with each head's features.
    expert : str, default "expert"
        The name of the rater whose taste is to be learned. If there is a heads.csv, active learning chooses
        most of this rater's heads.
    host : str, default "127.0.0.1"
        The address to listen on. "0.0.0.0" lets other machines in.
    port : int, default 8000
        The port to listen on. 0 picks a free one.
    allow_hosts : sequence of str, default ()
        Further host names by which people reach this machine. Requests that use other names are refused.
    seed : int, default 0
        Seeds the order of the heads.

    Yields
    ------
    Address
        The `url` for participants, and the owner's `token` and `results` page.

    Raises
    ------
    InputError
        If an option or the folder is not valid, the port is taken, or the stored answers belong to other portraits.
    OutputError
        If the folder cannot be written.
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
        session = RaterSession(store, Scheduler(heads, store, expert).batch, expert)
        app = application(RatingSite(heads, store, expert), rater_routes(session), store, token)
        with running(app, listener, [host, *allow_hosts]) as url:
            yield Address(url, token)


def _reconcile(store: RaterStore, heads: Heads) -> None:
    """Check that each rated id still has the same portrait. Heads without ratings may be added, removed or changed."""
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
