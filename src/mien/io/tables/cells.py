"""What a cell's text means, however it was typed."""

import math
import re
import unicodedata
from functools import lru_cache

GREATEST = 1e30  # no measurement is as large, and squares of larger numbers overflow
_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "--", "–", "—", ".", "?"))
_YES, _NO = ("1", "yes", "y", "true"), ("0", "no", "n", "false")
_WHOLE = re.compile(r"0*(\d+)(?:[.,]0{1,2}|[.,]0{4,}|(?:\.0*)?e\+0+)?")
_GUARDED = re.compile(r"""'([=+@-].*)|="(.*)"|"(.*)\"""", re.DOTALL)
_SIGNED = re.compile(r"\((?P<a>[^-+]+)\)|(?P<b>[^-+]+)-")  # as accountants write negative numbers
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{others} '’]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, others in ((".", ","), (",", "."))
}


def key_of(text: str) -> str:
    """A name without regard to letter case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().lower())


@lru_cache(1 << 16)
def loose(text: str) -> str:
    """What the spellings of one person's name share: Anna and anna are one person, but 007 and 7 are two."""
    return " ".join(unicodedata.normalize("NFC", text).split()).casefold()


@lru_cache(1 << 16)
def rough(text: str) -> str:
    """What the spellings of one category share, such as 1 and 1.0, or male and "Male."."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    text = " ".join((text.removesuffix(".") if text[:-1].strip(".") else text).split())
    return found[1] if (found := _WHOLE.fullmatch(text)) else text


def unguarded(cell: str) -> str:
    """Without what keeps a text from being run as a formula or read as a number, or quotes that followed a space."""
    if (cell := cell.strip()).startswith(("'", '"', "=")) and (found := _GUARDED.fullmatch(cell)):
        return found[1] or found[2] or found[3] or ""
    return cell


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_unlabelled(cell: str) -> bool:
    """As `is_missing`, for categories, among which "none" is one."""
    return is_missing(cell) and rough(cell) != "none"


def flag_of(cell: str) -> bool | None:
    """Yes or no, or None if it is neither."""
    return True if rough(cell) in _YES else False if rough(cell) in _NO else None


def is_number(cell: str) -> bool:
    return bool(cell) and "_" not in cell and any(math.isfinite(number_of(cell, mark)) for mark in ".,")


def number_of(cell: str, mark: str) -> float:
    """A cell's value if `mark` is the decimal mark, or NaN."""
    text, factor = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").removesuffix("°"), 1.0
    if negative := _SIGNED.fullmatch(text):
        text, factor = negative["a"] or negative["b"], -1.0
    if text.endswith("%"):
        text, factor = text[:-1].rstrip(), factor / 100
    if _GROUPED[mark].fullmatch(text):
        text = "".join(letter for letter in text if letter.isdecimal() or letter in f"-{mark}")
    try:
        value = math.nan if mark == "," and "." in text else factor * float(text.replace(mark, "."))
    except ValueError:
        return math.nan
    return value if abs(value) < GREATEST else math.nan
