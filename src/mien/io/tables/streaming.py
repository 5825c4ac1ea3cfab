"""Tables with a row for each photo or frame. Rows are written as they come, so a table need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mien.io.outputs.writing import streamed
from mien.io.tables.writing import csv_line
from mien.runtime.batch import Progress, Row


class FileRows(list[Row]):
    """A list with a row for each input file or video frame. Each row is a dictionary.

    Attributes
    ----------
    columns : tuple of str
        The keys of each row, in the order of the CSV file.
    failures : dict of str to str
        The cause for each file that failed. It is complete even if the rows were not kept.
    """

    def __init__(self, rows: Iterable[Row], columns: Sequence[str], failures: dict[str, str], summary: str) -> None:
        super().__init__(rows)
        self.columns = tuple(columns)
        self.failures = failures
        self._summary = summary

    def summary(self) -> str:
        """The counts, as the command prints them."""
        return self._summary


class TableStream:
    """Writes rows to a CSV file one by one, and notes the files that failed.

    Set `header` and `line` before `write` to get another layout than plain CSV.
    """

    def __init__(self, output: Path | None, columns: Sequence[str], *, keep_rows: bool) -> None:
        self._output = output
        self._columns = columns
        self._keep_rows = keep_rows
        self._kept: list[Row] = []
        self.failures: dict[str, str] = {}
        self.header = csv_line(columns)
        self.line: Callable[[Row], bytes] = lambda row: csv_line(row[name] for name in columns)

    def write(self, rows: Iterable[Row], files: int, progress: Progress | None = None) -> Iterator[Row]:
        """Write each row and yield it. The file gets its name only after the last row.

        `files` is the number of input files, and the rows of each must follow one another.
        An error in one frame does not make its video a failure.
        """
        last_file, done = None, 0
        with streamed(self._output) as write:
            write(self.header)
            for row in rows:
                write(self.line(row))
                if self._keep_rows:
                    self._kept.append({name: row[name] for name in self._columns})
                if row["error"] and row.get("frame") is None:
                    self.failures[row["file"]] = row["error"]
                if progress and row["file"] != last_file:
                    last_file, done = row["file"], done + 1
                    progress(done, files)
                yield row

    def result(self, summary: str) -> FileRows:
        return FileRows(self._kept, self._columns, self.failures, summary)
