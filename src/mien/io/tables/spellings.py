"""Which names mean the same. Every merge, and every match that is not exact, is reported."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from mien.errors import warn
from mien.io.tables.cells import loose, rough


def listed(items: Sequence[str], most: int = 5) -> str:
    """The first few items, for a message."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def usual_spellings(texts: Iterable[str] | Mapping[str, int], column: str, *, ids: bool = False) -> dict[str, str]:
    """For each text, the commonest of those that mean the same. A mapping gives their counts.

    Categories are the same if they are `rough`ly so. People and other `ids` may differ only in case and spacing.
    """
    key, usual, alike = loose if ids else rough, dict[str, str](), dict[str, str]()
    found = {text: usual.setdefault(key(text), text) for text, _ in Counter(texts).most_common()}
    if merged := [f"{text!r} is taken as {other!r}" for text, other in found.items() if text != other]:
        warn(f"{column} {listed(merged)}")
    firsts = {text: alike.setdefault(rough(text), text) for text in usual.values()}
    if apart := [f"{text!r} is kept apart from {other!r}" for text, other in firsts.items() if text != other]:
        warn(f"{column} {listed(apart)}; spell them alike if they are the same")
    return found


def matched_ids(cells: Iterable[str], ids: Iterable[str], key: Callable[[str], str] = rough) -> dict[str, str]:
    """The id that each cell means, for those that mean one.

    A spreadsheet may have dropped the zeros of 007 in one of two tables. So a cell also means the id that has
    its `key`, but only if no other cell and no other id has that key.
    """
    ours, theirs = {cell: key(cell) for cell in cells}, {name: key(name) for name in ids}
    counts = Counter([*ours.values(), *theirs.values()])
    only = {plain: name for name, plain in theirs.items() if counts[plain] == 2}
    return {cell: only.get(plain, cell) for cell, plain in ours.items() if cell in theirs or plain in only}


def report_matches(matches: Mapping[str, str]) -> None:
    if inexact := [f"{cell!r} is taken as {name!r}" for cell, name in matches.items() if cell != name]:
        warn(f"the id {listed(inexact)}")
