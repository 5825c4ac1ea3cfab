"""Writes textures as KTX2, through Khronos's `ktx` or Binomial's `basisu`."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from mien.arrays import Array
from mien.errors import MienError
from mien.io.images import encode_image

PROGRAMS = ("ktx", "basisu")
DESCRIPTOR_AT = 48  # where a KTX2 file's header gives the offset of its data format descriptor
PRIMARIES_AT = 13  # the byte of that descriptor which names the colour primaries
UNSPECIFIED = 0  # its value for no primaries


def encoder() -> Path:
    if found := next(filter(None, map(shutil.which, PROGRAMS)), None):
        return Path(found)
    raise MienError(
        "KTX2 needs `ktx` or `basisu` on PATH; get one from github.com/KhronosGroup/KTX-Software/releases or "
        "github.com/BinomialLLC/basis_universal"
    )


def encode_ktx2(pixels: Array, *, colour: bool) -> bytes:
    """Encode RGBA pixels as ETC1S with mip-maps.

    As KHR_texture_basisu demands, `colour` is marked as sRGB with BT.709 primaries, and other data as linear with none.
    """
    program, opaque = encoder(), bool(pixels[..., 3].min() == 255)
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.png"), Path(folder, "out.ktx2")
        source.write_bytes(encode_image(pixels[..., : 4 - opaque], compress_level=1))
        if program.stem.lower() == "ktx":
            words = ["create", *_ktx_options(program, colour=colour, opaque=opaque), source.name, result.name]
        else:
            words = ["-ktx2", "-mipmap", *([] if colour else ["-linear"])]
            words += ["-file", source.name, "-output_file", result.name]
        done = _run(program, words, folder)
        if done.returncode or not result.is_file():
            raise MienError(f"{program.name} could not write a texture: {(done.stderr or done.stdout)[-200:]}")
        return result.read_bytes() if colour else _without_primaries(result.read_bytes())


def _ktx_options(program: Path, *, colour: bool, opaque: bool) -> list[str]:
    """KTX-Software 4.3 knows only --assign-oetf and 5.0 only --assign-tf, so the program's help decides."""
    transfer = "--assign-tf" if "--assign-tf" in _run(program, ["create", "--help"]).stdout else "--assign-oetf"
    return [
        *("--format", ("R8G8B8" if opaque else "R8G8B8A8") + ("_SRGB" if colour else "_UNORM")),
        *(transfer, "srgb" if colour else "linear"),
        *("--assign-primaries", "bt709" if colour else "none"),
        *("--encode", "basis-lz", "--generate-mipmap"),
    ]


def _run(program: Path, words: list[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    command = [str(program.absolute()), *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)


def _without_primaries(file: bytes) -> bytes:
    """`basisu` has no option for the primaries, and may name BT.709 for linear data too."""
    at = int.from_bytes(file[DESCRIPTOR_AT : DESCRIPTOR_AT + 4], "little") + PRIMARIES_AT
    return file[:at] + bytes([UNSPECIFIED]) + file[at + 1 :]
