"""The command line. It parses, calls and prints; heavy imports wait inside the commands."""

import sys

from mien.cli.output import note, show_progress_notes
from mien.cli.tree import application
from mien.errors import MienError, collected_warnings


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A failure prints one line and exits 1; warnings wait until the work is done."""
    show_progress_notes()
    try:
        with collected_warnings() as said:
            try:
                application(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="mien")
            except SystemExit as stop:  # how Typer ends every run
                status = stop.code
    except (MienError, MemoryError) as error:
        note(f"error: {error if isinstance(error, MienError) else 'out of memory; use a smaller input'}")
        sys.exit(1)
    for message in said:
        note(f"warning: {message}")
    sys.exit(status)
