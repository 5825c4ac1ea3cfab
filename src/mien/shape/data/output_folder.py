"""The `output` of `space` and `disentangle`, which names either a folder or a table."""

from pathlib import Path

from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.outputs.folder import LEDGER
from mien.io.outputs.writing import check_writable


def output_folder(output: PathLike | None, inputs: list[Path]) -> Path | None:
    """`output` if it names a folder, or None if it names a file or nothing."""
    if not output:
        return None
    folder = Path(output)
    if folder.suffix[1:].isalpha() and not folder.is_dir():
        return None
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder, or end the name in .csv")
    # A later run would read the files that are written there as more faces.
    if any(folder.resolve().is_relative_to(given.resolve()) for given in inputs):
        raise InputError(f"{folder}: lies among the inputs; choose a folder outside them")
    check_writable(folder / LEDGER)
    return folder
