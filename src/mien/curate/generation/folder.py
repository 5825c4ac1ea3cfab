"""The folder of generated heads. A manifest records which files mien wrote, and from which settings."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from mien.errors import OutputError, about
from mien.io.files import read_bytes, read_text
from mien.io.outputs.writing import check_free, write_files

HEADS, RESTING, SHEET, PORTRAITS, MESHES = "heads.csv", "resting.csv", "sheet.jpg", "portraits", "meshes"
RATINGS, MANIFEST = "ratings.sqlite", ".generated"


def digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:20]


class Folder:
    """Files are named relative to the folder. Each has a recipe, a digest of everything that decides its content."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise OutputError(f"{path}: exists and is not a folder; choose another name")
        manifest = path / MANIFEST
        lines = read_text(manifest).splitlines() if manifest.is_file() and manifest.stat().st_size else []
        written = {(cells[0], cells[1]): cells[2] for cells in map(str.split, lines) if len(cells) == 3}
        names, self._ours = {name for name, _ in written}, dict[str, tuple[str, str]]()
        for file in (*path.glob("*"), *path.glob(f"{PORTRAITS}/*"), *path.glob(f"{MESHES}/*")):
            if (name := file.relative_to(path).as_posix()) in names and file.is_file():
                if not file.stat().st_size:  # A power cut can leave a file empty.
                    self._ours[name] = "-", "-"
                elif recipe := written.get((name, content := digest(read_bytes(file)))):
                    self._ours[name] = content, recipe

    def has(self, name: str, recipe: str) -> bool:
        return name in self._ours and self._ours[name][1] == recipe

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse to write over a file that we did not write, or that was changed since."""
        for name in names:
            if name not in self._ours and (file := self.path / name).exists():
                check_free(file, ())
                with about(file):
                    raise OutputError("is your own file or was edited, and would be replaced; choose another folder")

    def check_inputs(self, inputs: Iterable[Path]) -> None:
        """Refuse inputs that are, or hold, the table or the meshes of an earlier run here."""
        root, names = self.path.resolve(), [name for name in self._ours if name.startswith((HEADS, MESHES))]
        for path in inputs:
            whole = path.resolve()
            if any((root / name).is_relative_to(whole) for name in names):
                raise OutputError(f"{path}: is an input and would be replaced; choose another output folder")

    def check_rated(self, table: bytes, recipe: str) -> None:
        """Ratings name heads by id, so a rated folder may only gain heads."""
        grows = self.has(HEADS, recipe) and table.startswith(read_bytes(self.path / HEADS))
        if (self.path / RATINGS).exists() and not grows:
            with about(self.path):
                raise OutputError(
                    "holds ratings of other heads; choose another folder, or add heads with the same settings and a "
                    "larger -n"
                )

    def clear(self, heads: Mapping[str, str]) -> None:
        """Remove the generated portraits and meshes of other heads. `heads` maps each current id to its recipe."""
        for name, (_, recipe) in list(self._ours.items()):
            if "/" in name and recipe.partition(":")[0] != heads.get(Path(name).stem):
                (self.path / name).unlink(missing_ok=True)
                del self._ours[name]
        self.rewrite_manifest()

    def rewrite_manifest(self) -> None:
        """Write one line for each file, sorted so that the manifest does not depend on the order of the work."""
        write_files({self.path / MANIFEST: _lines(dict(sorted(self._ours.items())))})

    def write(self, files: Mapping[str, tuple[bytes, str]]) -> None:
        """Write files, given as their content and recipe by name.

        The manifest is written first, so that a killed run leaves no file that looks like the user's.
        """
        entries = {name: (digest(data), recipe) for name, (data, recipe) in files.items()}
        try:
            with (self.path / MANIFEST).open("ab") as manifest:
                manifest.write(_lines(entries))
        except OSError as error:
            raise OutputError(
                f"{self.path}: cannot be written ({error.strerror}); mend that and use --resume"
            ) from error
        write_files({self.path / name: data for name, (data, _) in files.items()})
        self._ours |= entries


def _lines(entries: Mapping[str, tuple[str, str]]) -> bytes:
    return "".join(f"{name} {content} {recipe}\n" for name, (content, recipe) in entries.items()).encode()
