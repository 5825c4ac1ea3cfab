"""A command's table, plot and report: names are checked before the work, and the files written together after it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mien.cli.output import answer, table
from mien.files import check_free, output_format, write_files
from mien.tables import encode_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Csv = Annotated[Path | None, Option("--output", "-o", metavar="FILE.csv", help="Write the table, and do not print it.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")]


class Results:
    def __init__(
        self, output: Path | None, *, plot: Path | None = None, report: Path | None = None,
        inputs: Iterable[Path | None] = (), endings: Sequence[str] = (".csv",),
    ) -> None:  # fmt: skip
        self._output, self._plot, self._report = output, plot, report
        self.inputs, self.files, self._lines = [path for path in inputs if path], dict[Path, bytes](), list[str]()
        for path, allowed in ((output, endings), (plot, (".png", ".svg", ".pdf")), (report, (".html", ".htm"))):
            if path:
                output_format(path, allowed)
                check_free(path, self.inputs)

    def table(
        self, columns: Sequence[str], rows: Sequence[Mapping[str, Any]], title: str = "", summary: str = ""
    ) -> None:
        """For the output file, or else for the terminal. With a `title`, it is also the report."""
        if self._output:
            self.files[self._output] = encode_csv(columns, rows)
        else:
            self._lines += table(rows, columns)
        if title and self._report:
            from mien.web.document import Section, document

            self.report(lambda: document(title, summary, [Section("", rows=rows, columns=columns)]))

    def plot(self, figure: "Figure") -> None:
        if self._plot:
            from mien.web.plots import encode_figure

            self.files[self._plot] = encode_figure(figure, self._plot.suffix.lower())

    def report(self, page: Callable[[], bytes]) -> None:
        if self._report:
            self.files[self._report] = page()

    def finish(self, result: dict[str, Any], as_json: bool, *lines: str) -> None:
        write_files(self.files, inputs=self.inputs)
        answer(result, as_json, *self._lines, *filter(None, lines), *(f"Wrote {file}" for file in self.files))
