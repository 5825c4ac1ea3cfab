"""Matches the file names of two tables, even if one table's names start with a folder that the other's lack."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.errors import InputError

Name = tuple[str, ...]


def parts_of(name: str) -> Name:
    """A name's folders and file, the same from any operating system."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) or (name,)


def match_names(wanted: Sequence[str], known: Sequence[str]) -> Array:
    """(W,) the index of each wanted name among the distinct `known` ones, or -1.

    Either list may lack a leading folder, which must be the same for all its names. It may also lack all
    folders, if the other list's file names are distinct. Raises `InputError` if a match is ambiguous.
    """
    ours, theirs = list(map(parts_of, wanted)), list(map(parts_of, known))
    if not set(ours) <= set(theirs):
        ours, theirs = _without_folders(ours, theirs) or _with_one_folder(ours, theirs)
    places = {name: at for at, name in enumerate(theirs)}
    return np.array([places.get(name, -1) for name in ours], int)


def _without_folders(ours: list[Name], theirs: list[Name]) -> tuple[list[Name], list[Name]] | None:
    """Both lists as bare file names, if one of them has no folders and no two files would be confused."""
    files = [name[-1:] for name in ours], [name[-1:] for name in theirs]
    bare = files[0] == ours or files[1] == theirs
    distinct = len(set(files[0])) == len(set(ours)) and len(set(files[1])) == len(set(theirs))
    # A name that both lists spell alike shows that they start from the same folder.
    return files if bare and distinct and not set(ours) & set(theirs) else None


def _with_one_folder(ours: list[Name], theirs: list[Name]) -> tuple[list[Name], list[Name]]:
    """Both lists, after adding to one of them the leading folder that makes the most names agree."""
    sides = set(ours), set(theirs)
    # For each list and each folder: the names that would match if the list got that folder in front.
    claims = defaultdict[tuple[int, Name], set[Name]](set)
    for short in (0, 1):
        for name in sides[1 - short]:
            for cut in range(len(name)):
                if name[cut:] in sides[short]:
                    claims[short, name[:cut]].add(name[cut:])
    if not claims:
        return ours, theirs
    votes = Counter({key: len(claims[key]) for key in sorted(claims, key=lambda key: (len(key[1]), key))})
    short, folder = votes.most_common(1)[0][0]
    # A name is ambiguous if it also matches, with another folder, a file that no other name accounts for.
    for (side, rival), names in claims.items() if folder else ():
        for name in sorted(names & claims[short, folder]) if side == short and rival != folder else ():
            if (rival + name)[: len(folder)] != folder or (rival + name)[len(folder) :] not in sides[short]:
                one, first, second = ("/".join(start + name) for start in ((), folder, rival))
                raise InputError(f"{one!r} could be {first!r} or {second!r}; give both tables the same names")
    longer = [folder + name for name in (ours, theirs)[short]]
    return (ours, longer) if short else (longer, theirs)
