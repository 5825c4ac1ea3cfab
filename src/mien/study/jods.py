"""Tables of JODs by condition, as `scale` writes them and as FaceMap published them."""

from mien.errors import InputError, about
from mien.files import PathLike
from mien.tables import read_rows


def read_jods(path: PathLike) -> dict[str, float]:
    with about(path):
        jods = {}
        for row in read_rows(path, first_column=("jod",)):
            if (name := row.cells.get("condition", f"line {row.line}")) in jods:
                raise InputError(
                    f"line {row.line}: {name[:40]} is given twice; use a table of one scene, or of all pooled"
                )
            jods[name] = row.number("jod")
    return jods
