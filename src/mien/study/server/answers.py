"""Exports a study's answers as the rows of a table."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.web.reports.outputs import Outputs
from mien.web.server.store import Json, Store, Trial

STORE, TOKEN = "study.sqlite", "study.token"


def export(
    folder: PathLike, output: PathLike | None = None, *, training: bool = False, report: PathLike | None = None
) -> list[Json]:
    """Read a study's answers as a table. The server may still be running.

    Parameters
    ----------
    folder : path
        The folder of a study that was or is being served.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    training : bool, default False
        Give the practice answers in place of the study's.
    report : path, optional
        An HTML file to write a self-contained page to.

    Returns
    -------
    list of dict
        A row for each answer, with FaceMap's columns for a folder from `distort`, and pwcmp's for any other.

    Raises
    ------
    InputError
        If the folder has no study.sqlite, or that file is damaged.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    path = Path(folder) / STORE
    outputs = Outputs(output, report=report, inputs=[path])
    if not path.is_file():
        with about(folder):
            raise InputError(f"has no {STORE}; collect answers with `mien study serve` first")
    with closing(Store(path)) as store:
        columns, rows = table_of(store, training=training)
    outputs.table(columns, rows)
    outputs.report_table("Answers", (), rows, summary_of(rows))
    outputs.write()
    return rows


def summary_of(rows: Sequence[Json]) -> str:
    return f"Answers: {len(rows):,}. Observers: {len({row['observer'] for row in rows}):,}."


def table_of(store: Store, *, training: bool = False) -> tuple[list[str], list[Json]]:
    design = store.design()
    columns = _columns(design.get("task", ""), design.get("labels", ()))
    records = map(_record, store.answered(training=training))
    return columns, [{name: record[name] for name in columns} for record in records]


def a_was_chosen(trial: Trial) -> bool:
    """Return whether condition A won. The stored answer is a position on the screen: 0 for left, 1 for right."""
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
