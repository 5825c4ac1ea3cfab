"""A study's answers as rows."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mien.errors import InputError, about
from mien.io.files import PathLike, output_format, write_files
from mien.io.tables import encode_csv
from mien.web.server.store import Json, Store, Trial

STORE, TOKEN = "study.sqlite", "study.token"


def export(folder: PathLike, output: PathLike | None = None, *, training: bool = False) -> list[Json]:
    """The answers to the study in `folder`, or those of its `training`, also written to `output` as CSV.

    It may be running. Rows have FaceMap's columns for a folder from `distort`, and pwcmp's for a plain one.
    """
    path = Path(folder) / STORE
    if output is not None:
        output_format(output, (".csv",))
    if not path.is_file():
        with about(folder):
            raise InputError(f"has no {STORE}; collect answers with `mien study serve` first")
    with closing(Store(path)) as store:
        columns, rows = table_of(store, training=training)
    if output is not None:
        write_files({Path(output): encode_csv(columns, rows)}, inputs=[path])
    return rows


def table_of(store: Store, *, training: bool = False) -> tuple[list[str], list[Json]]:
    design = store.design()
    columns = _columns(design.get("task", ""), design.get("labels", ()))
    records = map(_record, store.answered(training=training))
    return columns, [{name: record[name] for name in columns} for record in records]


def a_was_chosen(trial: Trial) -> bool:
    """An answer is a place on the screen: 0 for left, 1 for right."""
    return bool(trial.answer == trial.content["swapped"])


def _columns(task: str, labels: Sequence[str]) -> list[str]:
    if task == "rating":
        own = ["condition", "rating", *(name for name in labels if name != "condition"), "side"]
    else:
        own = [*(f"{name}_{x}" for name in labels for x in "AB"), "is_A_selected", "screen_A", "side_A", "side_B"]
    return ["observer", "scene", *own, "milliseconds", "time"]


def _record(trial: Trial) -> Json:
    shown = trial.content["shown"]
    record = {"observer": trial.observer, "scene": trial.content["scene"]}
    record |= {"milliseconds": trial.milliseconds, "time": trial.time}
    if len(shown) == 1:
        return {**record, **shown[0], "rating": trial.answer}
    record |= {f"{name}_{x}": value for x, cells in zip("AB", shown, strict=True) for name, value in cells.items()}
    return record | {"is_A_selected": int(a_was_chosen(trial)), "screen_A": ("left", "right")[trial.content["swapped"]]}
