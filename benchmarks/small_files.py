"""`pack` beside gltfpack with WebP textures, at a half and a third of their bytes. Usage: small_files.py [ASSET...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import DATA, log_interpolate, table
from peers import GLTFPACK

import mien
from mien.io.images import decode_image, encode_image
from mien.optimizer.textures.images import with_images

CHARACTERS = ("heads/avatar.glb", "characters/valid.glb", "characters/vroid.glb")
LADDER = ((1, 2048), (1, 1024), (0.5, 1024), (0.5, 512), (0.25, 512), (0.25, 256), (0.125, 256))  # ratio and side
REGIONS = ("face", "back", "hands", "body")


def peer(source, ratio, side, folder):
    files = {
        k: encode_image(decode_image(own, at_most=side), "WEBP", quality=75) for k, own in enumerate(source.images)
    }
    given, result = folder / "given.glb", folder / f"{ratio}-{side}.glb"
    mien.save(with_images(source, files).compressed("none"), given)
    flags = "-cc", "-kn", "-ke", "-se", "1", "-sv", "-si", str(ratio)
    subprocess.run(["node", GLTFPACK, "-i", given, "-o", result, *flags], check=True, capture_output=True)
    return result


def main(paths):
    row = table("Character", "Budget", "Filled", "Triangles", "Seconds", "Saving", *(f"`{own}`" for own in REGIONS))
    savings = []
    for path in map(Path, paths or (DATA / name for name in CHARACTERS)):
        with tempfile.TemporaryDirectory() as name:
            source, folder, seconds = mien.load(path), Path(name), []
            files = [peer(source, *step, folder) for step in LADDER]
            budgets = [files[1].stat().st_size // share for share in (2, 3)]
            for budget in budgets:
                start = time.perf_counter()
                mien.save(mien.pack(path, bytes=budget), folder / f"{budget}.glb")
                seconds.append(time.perf_counter() - start)
            results = mien.compare(source, *files, *(folder / f"{budget}.glb" for budget in budgets)).results
        theirs = {
            key: [own[key] for own in {own["bytes"]: own for own in results[:-2]}.values()]
            for key in ("bytes", *REGIONS)
        }
        for budget, ours, took in zip(budgets, results[-2:], seconds, strict=True):
            # Where we beat the peer's best file, that file's size is a lower bound on what the peer would need.
            needed = log_interpolate(max(ours["face"], min(theirs["face"])), theirs["face"], theirs["bytes"])
            savings.append(needed / ours["bytes"])
            ratios = (ours[own] / log_interpolate(ours["bytes"], theirs["bytes"], theirs[own]) for own in REGIONS)
            cells = f"{budget:,}", f"{ours['bytes'] / budget:.1%}", f"{ours['triangles']:,}", f"{took:.0f}"
            row(path.name, *cells, *(f"{value:.2f}" for value in (savings[-1], *ratios)))
    print(f"\nGeometric mean saving: {np.exp(np.log(savings).mean()):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
