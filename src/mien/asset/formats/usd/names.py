"""Names for prims, joints and variants."""

import re
import unicodedata
from typing import Any


class Names:
    """Gives out identifiers, each once. They are ASCII, since USD before 24.03 reads no others."""

    def __init__(self, *reserved: str) -> None:
        self._taken = dict.fromkeys(reserved, 0)  # with the last number that was added to each

    def new(self, name: object, default: str) -> str:
        """An identifier like `name`, or like `default` if nothing is left of it."""
        letters = unicodedata.normalize("NFKD", str(name or "")).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", letters)[:120]
        result = stem = default if not stem.strip("_") else f"_{stem}" if stem[0].isdigit() else stem
        while result in self._taken:
            self._taken[stem] += 1
            result = f"{stem}_{self._taken[stem]}"
        self._taken[result] = 0
        return result


def as_text(name: object) -> str:
    """A name as USD can store it, without null characters and lone surrogates."""
    return str(name or "").encode(errors="replace").decode().replace("\0", "")


def define(parent: Any, kind: str, identifier: str, name: object = None) -> Any:
    """Add a child prim. Its original `name` is kept as the display name, if that is not its identifier."""
    prim = parent.GetStage().DefinePrim(parent.GetPath().AppendChild(identifier), kind)
    if name and name != identifier:
        prim.SetMetadata("displayName", as_text(name))
    return prim
