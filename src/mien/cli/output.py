"""Printing: results to standard output, all else to standard error."""

import json
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from typer import Exit

from mien.io.tables import shown

if TYPE_CHECKING:
    from mien.web.server.running import Address

MOST_FAILURES = 20  # that are printed


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Escape control characters, and what the terminal cannot encode, since names come from users' files."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def show_progress_notes() -> None:
    logger = logging.getLogger("mien")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)


def answer(result: dict[str, Any], as_json: bool, *lines: str) -> None:
    print(json.dumps(result) if as_json else "\n".join(map(printable, lines)), flush=True)


def announcer(who: str, as_json: bool) -> Callable[["Address"], None]:
    """A callback that prints a server's addresses once it listens. `who` names its visitors."""

    def ready(address: "Address") -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl+C
        lines = f"{who}: {address.url}", f"Results, for you alone: {address.results}", "Ctrl+C stops the server."
        answer({"url": address.url, "results": address.results}, as_json, *lines)

    return ready


def failures_in(rows: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    return {row["file"]: row["error"] for row in rows if row["error"]}


def end_with(failures: Mapping[Any, str]) -> None:
    """Name the inputs that failed, with their causes, and if there are any exit with status 1."""
    for name, cause in list(failures.items())[:MOST_FAILURES]:
        note(f"error: {name}: {cause}")
    if len(failures) > MOST_FAILURES:
        note(f"error: and {len(failures) - MOST_FAILURES:,} more, which --json lists")
    if failures:
        raise Exit(1)


def aligned(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> list[str]:
    """Aligned lines, with the first column to the left."""
    grid = [[name.replace("_", " ") for name in columns], *([shown(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in grid]


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; in a log, a line for each twentieth of the work."""
    if not sys.stderr.isatty():
        yield lambda done, total: note(f"{what}: {done} of {total}") if done and done * 20 % total < 20 else None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """For work in stages, which are named as they go. Each stage's bar ends the one before."""
    bars: dict[str, Callable[[int, int], None]] = {}

    def show(what: str, done: int, total: int) -> None:
        if what not in bars:
            stack.close()
            bars[what] = stack.enter_context(progress_bar(what.capitalize()))
        bars[what](done, total)

    with ExitStack() as stack:
        yield show


def show(result: dict[str, Any], as_json: bool, *lines: str, written: Iterable[object] = ()) -> None:
    """Print a command's result: as JSON, or as its `lines` and the files that were `written`."""
    answer(result, as_json, *filter(None, lines), *(f"Wrote {file}" for file in written if file))
