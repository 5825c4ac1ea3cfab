"""Tables of JODs by condition, as `scale` writes them and as FaceMap published them."""

from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.io.tables.reading import read_table


def read_jods(path: PathLike) -> dict[str, float]:
    with about(path):
        table, jods = read_table(path, having=("jod",)), dict[str, float]()
        names = table.column("condition") if "condition" in table else [f"line {line}" for line in table.lines]
        for line, name, jod in zip(table.lines, names, table.numbers("jod").tolist(), strict=True):
            if name in jods:
                raise InputError(f"line {line}: {name[:40]} is given twice; use a table of one scene, or of all pooled")
            jods[name] = jod
    return jods
