"""How visible each kind of distortion is at each study point, in JODs."""

from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.files import PathLike
from mien.names import CENTRAL, NAMES, PAIRED
from mien.tables import key_of, read_rows

FACEMAP = Path(__file__).with_name("facemap.csv")
KINDS = ("smoothing", "noise", "simplification", "compression", "blur", "overall")


def read_table(path: PathLike | None = None) -> dict[str, Array]:
    """(32,) values for each kind that a CSV has a column for; FaceMap's by default.

    A row named for a pair, such as `eye`, serves both sides; `eye_left` serves one.
    """
    with about(path):
        rows = read_rows(path or FACEMAP, first_column=("landmark", "name", "part"))
        named = {}
        for row in rows:
            name = key_of(row.cells.get("landmark", ""))
            if name not in (*NAMES, *CENTRAL, *PAIRED):
                raise InputError(
                    f"line {row.line}: {name[:40]!r} is not a landmark; see `mien landmarks` for the names"
                )
            if name in named:
                raise InputError(f"line {row.line}: {name} is given twice; keep one")
            named[name] = row
        chosen = [named.get(name) or named.get(name.removesuffix("_left").removesuffix("_right")) for name in NAMES]
        if None in chosen:
            raise InputError(f"has no row for {NAMES[chosen.index(None)]}; every landmark needs one")
        kinds = [kind for kind in KINDS if any(kind in row.cells for row in rows)]
        if not kinds:
            raise InputError(f"has no column of values; name one of {', '.join(KINDS)}")
        return {kind: np.array([row.number(kind) for row in chosen if row]) for kind in kinds}
