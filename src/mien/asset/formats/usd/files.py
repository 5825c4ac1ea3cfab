"""A stage and its images as the bytes of a .usda, .usdc, .usd or .usdz file."""

import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mien.errors import OutputError

_STAMP = (2000, 1, 1, 12, 0, 0, 0, 0, -1)  # in local time, as a zip stores it, so that the bytes never differ


def stage_files(stage: Any, images: Mapping[bytes, Path], path: Path) -> dict[Path, bytes]:
    """A .usdz holds its images, and the other forms have them beside them. A .usd is binary."""
    from pxr import Tf

    ending = path.suffix.lower()
    try:
        with tempfile.TemporaryDirectory(prefix="mien-") as folder:
            layer = Path(folder, stage.GetDefaultPrim().GetName() + (".usda" if ending == ".usda" else ".usdc"))
            stage.GetRootLayer().Export(str(layer))
            if ending == ".usdz":
                return {path: _package(layer, images)}
            return {**{file: image for image, file in images.items()}, path: layer.read_bytes()}
    except (OSError, Tf.ErrorException) as error:
        raise OutputError("cannot write USD in the temporary folder; free some space there, or set TMPDIR") from error


def _package(layer: Path, images: Mapping[bytes, Path]) -> bytes:
    from pxr import Sdf

    members, package = [layer], layer.with_suffix(".usdz")  # the first member is the one that is opened
    for image, file in images.items():
        members.append(layer.with_name(file.name))
        members[-1].write_bytes(image)
    with Sdf.ZipFileWriter.CreateNew(str(package)) as writer:
        for member in members:
            os.utime(member, (time.mktime(_STAMP),) * 2)
            writer.AddFile(str(member), member.name)
    return package.read_bytes()
