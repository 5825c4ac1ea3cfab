"""The files that one call writes: its output, its plot and its report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mien.errors import InputError, OutputError
from mien.io.files import PathLike, output_format
from mien.io.outputs.folder import output_folder
from mien.io.outputs.writing import check_free, check_writable, write_files
from mien.io.tables import encode_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
ANY = ()  # for an output whose ending is free, or is checked by what encodes it

Rows = Sequence[Mapping[str, Any]]


class Outputs:
    """Checks the names before the work starts, collects the files, and writes them all or none."""

    def __init__(
        self, output: PathLike | None = None, *, endings: Sequence[str] = (".csv",), plot: PathLike | None = None,
        report: PathLike | None = None, inputs: Iterable[PathLike | None] = (), resume: bool = False,
    ) -> None:  # fmt: skip
        """`endings` are those that `output` may have. No file will replace one of the `inputs`."""
        if resume and not output:
            raise InputError("--resume needs -o, beside which the finished work is kept")
        self.output, self._plot, self._report = (Path(path) if path else None for path in (output, plot, report))
        self.files: dict[Path, bytes] = {}
        self.inputs = [Path(path) for path in inputs if path]
        self._names: list[Path] = []
        for path, allowed in ((self.output, endings), (self._plot, PLOTS), (self._report, PAGES)):
            self.reserve(path, allowed)

    def reserve(self, path: Path | None, endings: Sequence[str]) -> None:
        """Check the name of a further file that is to be written."""
        if path:
            if endings:
                output_format(path, endings)
            check_writable(path, self.inputs)
            if path.absolute() in map(Path.absolute, self._names):
                raise OutputError(f"{path}: is named for two results; choose two names")
            self._names.append(path)

    def protect(self, sources: Iterable[Path]) -> None:
        """Add inputs that were found only by reading, such as an asset's textures."""
        self.inputs += sources
        for path in self._names:
            check_free(path, self.inputs)

    def table(self, columns: Sequence[str], rows: Rows) -> None:
        """Make the output a CSV table, if there is an output."""
        if self.output:
            self.files[self.output] = encode_csv(columns, rows)

    def plot(self, draw: Callable[[], "Figure"]) -> None:
        """Call `draw` if a plot was asked for."""
        if self._plot:
            from mien.web.reports.plots import encode_figure

            self.files[self._plot] = encode_figure(draw(), self._plot.suffix.lower())

    def report(self, page: Callable[[], bytes]) -> None:
        """Call `page` if a report was asked for."""
        if self._report:
            self.files[self._report] = page()

    def report_table(self, title: str, columns: Sequence[str], rows: Rows, summary: str = "") -> None:
        """Make the report a page with one table, if a report was asked for."""
        if self._report:
            from mien.web.reports.document import Section, document

            self.report(lambda: document(title, summary, [Section("", rows=rows, columns=columns)]))

    def write_folder(self, folder: Path, batches: Iterable[Mapping[Path, bytes]]) -> list[Path]:
        """Write files into a folder of outputs, a batch at a time, and return their paths."""
        written: list[str] = []
        with output_folder(folder, inputs=self.inputs) as owned:
            for files in map(owned.named, batches):
                owned.write(files)
                written += files
        return [folder / name for name in written]

    def write(self) -> list[Path]:
        """Write the files, and return their paths."""
        write_files(self.files, inputs=self.inputs)
        return list(self.files)
