"""JSON as people save it, after correcting it by hand."""

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from mien.errors import InputError
from mien.io.files import PathLike, read_text

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_REMARKS = re.compile(rf"({_STRING})|//.*|^[ \t]*(?:#|```).*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?", re.MULTILINE)
_LAST_COMMAS = re.compile(rf"({_STRING})|,(?=\s*+[]}}])")


def read_json(path: PathLike, *, key: Callable[[str], str] = str) -> Any:
    """Comments and commas before a closing bracket are passed over. Names go through `key`, and may not repeat."""

    def named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := {key(name): value for name, value in pairs}) < len(pairs):
            raise InputError(f"{Counter(key(name) for name, _ in pairs).most_common(1)[0][0]} is given twice; keep one")
        return found

    text = read_text(path)
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as UTF-8")
    for pattern in (_REMARKS, _LAST_COMMAS):
        text = pattern.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return json.loads(text, object_pairs_hook=named)
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}") from error
    except (ValueError, RecursionError) as error:
        raise InputError("is not valid JSON: it is nested too deeply, or holds a number of too many digits") from error
