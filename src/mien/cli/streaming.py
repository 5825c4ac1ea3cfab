"""Tables with a row for each photo or frame, which go to disk as they come and may not fit in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mien.cli.output import progress_bar
from mien.io.files import streamed
from mien.io.tables import csv_line

Row = dict[str, Any]


class Stream:
    """`kept` has the rows that are to be printed, and `failures` the cause for each file that failed."""

    def __init__(self, output: Path | None, columns: Sequence[str], *, as_json: bool) -> None:
        self._output, self._columns, self._keeps = output, columns, as_json or not output
        self.kept, self.failures = list[Row](), dict[str, str]()
        self.header = csv_line(columns)
        self.line: Callable[[Row], bytes] = lambda row: csv_line(row[name] for name in columns)

    def through(self, rows: Iterable[Row], files: int) -> Iterator[Row]:
        """Write each row and hand it on. A file's rows come together; a frame's error does not fail its video."""
        last, done = None, 0
        with streamed(self._output) as write, progress_bar("Files") as progress:
            write(self.header)
            for row in rows:
                write(self.line(row))
                if self._keeps:
                    self.kept.append({name: row[name] for name in self._columns})
                if row["error"] and row.get("frame") is None:
                    self.failures[row["file"]] = row["error"]
                if row["file"] != last:
                    last, done = row["file"], done + 1
                    progress(done, files)
                yield row
