"""Writes textures as KTX2, through Khronos's `ktx` or Binomial's `basisu`."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from mien.arrays import Array
from mien.errors import MienError
from mien.media import encode_image

PROGRAMS = ("ktx", "basisu")


def encoder() -> Path:
    if found := next(filter(None, map(shutil.which, PROGRAMS)), None):
        return Path(found)
    raise MienError(
        "KTX2 needs `ktx` or `basisu` on PATH; get one from github.com/KhronosGroup/KTX-Software/releases or "
        "github.com/BinomialLLC/basis_universal"
    )


def encode_ktx2(pixels: Array, *, colour: bool) -> bytes:
    """As ETC1S with mip-maps. What is not `colour` is marked as linear."""
    program, opaque = encoder(), pixels[..., 3].min() == 255
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.png"), Path(folder, "out.ktx2")
        source.write_bytes(encode_image(pixels[..., : 4 - opaque], compress_level=1))
        if program.stem.lower() == "ktx":
            form = ("R8G8B8" if opaque else "R8G8B8A8") + ("_SRGB" if colour else "_UNORM")
            words = [
                "create",
                "--format",
                form,
                "--assign-oetf",
                "srgb" if colour else "linear",
                "--encode",
                "basis-lz",
            ]
            words += ["--generate-mipmap", source.name, result.name]
        else:
            words = [
                "-ktx2",
                "-mipmap",
                *([] if colour else ["-linear"]),
                "-file",
                source.name,
                "-output_file",
                result.name,
            ]
        done = subprocess.run(
            [program, *words], cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode or not result.is_file():
            raise MienError(f"{program.name} could not write a texture: {(done.stderr or done.stdout)[-200:]}")
        return result.read_bytes()
