"""The last steps of the functions that write an optimized asset: add the report, write, and tell the caller."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mien.web.reports.outputs import Outputs

if TYPE_CHECKING:
    from mien.optimizer.comparison import Comparison


class Written(NamedTuple):
    """What a call wrote. `lod_chain`, `texture`, `pack` and `splat` pass it to their `on_written`."""

    paths: list[Path]  # all the files, with any linked buffers and images, and the report
    summary: dict[str, Any]  # what the command prints with --json


OnWritten = Callable[[Written], object]


def add_report(outputs: Outputs, comparison: "Comparison") -> None:
    """Make the page of `comparison` the report. The modules that draw it are imported only now, to save time."""
    from mien.optimizer.report.page import report

    outputs.report(lambda: report(comparison))


def write_outputs(outputs: Outputs, summary: dict[str, Any], on_written: OnWritten | None) -> None:
    """Write the files, and call `on_written` if there were any."""
    paths = outputs.write()
    if paths and on_written:
        on_written(Written(paths, summary))
