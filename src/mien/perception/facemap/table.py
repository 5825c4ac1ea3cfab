"""How visible each kind of distortion is at each study point, in JODs."""

from pathlib import Path

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.io.tables.cells import key_of
from mien.io.tables.reading import read_table
from mien.names import CENTRAL, NAMES, PAIRED

FACEMAP = Path(__file__).with_name("facemap.csv")
KINDS = ("smoothing", "noise", "simplification", "compression", "blur", "overall")
_NAMING = ("landmark", "name", "part")


def read_jod_table(path: PathLike | None = None) -> dict[str, Array]:
    """(32,) values for each kind that a CSV has a column for; FaceMap's by default.

    A row named for a pair, such as `eye`, serves both sides; `eye_left` serves one.
    """
    with about(path):
        table, named = read_table(path or FACEMAP, having=_NAMING), dict[str, int]()
        for row, cell in enumerate(table.column(table.among(_NAMING) or "")):
            name, line = key_of(cell).rstrip("."), table.lines[row]
            if name not in (*NAMES, *CENTRAL, *PAIRED):
                raise InputError(f"line {line}: {name[:40]!r} is not a landmark; see `mien landmarks` for the names")
            if name in named:
                raise InputError(f"line {line}: {name} is given twice; keep one")
            named[name] = row
        chosen = [named.get(name, named.get(name.removesuffix("_left").removesuffix("_right"), -1)) for name in NAMES]
        if -1 in chosen:
            raise InputError(f"has no row for {NAMES[chosen.index(-1)]}; every landmark needs one")
        if not table.among(KINDS):
            raise InputError(f"has no column of values; name one of {', '.join(KINDS)}")
        rows = table.take(chosen)
        return {kind: rows.numbers(kind) for kind in KINDS if kind in table}
