"""What a command writes and prints: names are checked before the work, and the files written together after it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mien.cli.output import aligned, answer
from mien.errors import InputError, OutputError
from mien.io.files import check_free, output_format, write_files
from mien.io.tables import encode_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mien.optimizer.comparison import Comparison

PLOTS = (".png", ".svg", ".pdf")
ANY = ()  # for an output whose ending is free, or is checked by what encodes it

Rows = Sequence[Mapping[str, Any]]


class Results:
    def __init__(
        self, output: Path | None = None, *, endings: Sequence[str] = (".csv",), plot: Path | None = None,
        report: Path | None = None, inputs: Iterable[Path | None] = (),
    ) -> None:  # fmt: skip
        self.output, self._plot, self._report = output, plot, report
        self.files, self._lines = dict[Path, bytes](), list[str]()
        self.inputs, self._names = [path for path in inputs if path], list[Path]()
        for path, allowed in ((output, endings), (plot, PLOTS), (report, (".html", ".htm"))):
            self.reserve(path, allowed)

    def reserve(self, path: Path | None, endings: Sequence[str]) -> None:
        """Check the name of a file that is to be written."""
        if path:
            if endings:
                output_format(path, endings)
            check_free(path, self.inputs)
            if path.absolute() in map(Path.absolute, self._names):
                raise OutputError(f"{path}: is named for two results; choose two names")
            self._names.append(path)

    def protect(self, sources: Iterable[Path]) -> None:
        """Add inputs that only reading has shown, such as an asset's textures."""
        self.inputs += sources
        for path in self._names:
            check_free(path, self.inputs)

    def show(self, columns: Sequence[str], rows: Rows) -> None:
        """A table for the terminal."""
        self._lines += aligned(rows, columns)

    def table(self, columns: Sequence[str], rows: Rows) -> None:
        """For the output file, or else for the terminal."""
        if self.output:
            self.files[self.output] = encode_csv(columns, rows)
        else:
            self.show(columns, rows)

    def plot(self, figure: "Figure") -> None:
        if self._plot:
            from mien.web.reports.plots import encode_figure

            self.files[self._plot] = encode_figure(figure, self._plot.suffix.lower())

    def report(self, page: Callable[[], bytes]) -> None:
        if self._report:
            self.files[self._report] = page()

    def report_table(self, title: str, columns: Sequence[str], rows: Rows, summary: str = "") -> None:
        if self._report:
            from mien.web.reports.document import Section, document

            self.report(lambda: document(title, summary, [Section("", rows=rows, columns=columns)]))

    def report_comparison(self, comparison: "Comparison") -> None:
        from mien.optimizer.report.page import report

        self.report(lambda: report(comparison))

    def finish(
        self, result: dict[str, Any], as_json: bool, *summary: str, written: Iterable[Path | str | None] = ()
    ) -> None:
        """Write the files, and print. `written` names those that the library wrote itself."""
        write_files(self.files, inputs=self.inputs)
        wrote = (f"Wrote {file}" for file in (*written, *self.files) if file)
        answer(result, as_json, *self._lines, *filter(None, summary), *wrote)


def check_resume(resume: bool, output: Path | None) -> None:
    if resume and not output:
        raise InputError("--resume needs -o, beside which the finished work is kept")
