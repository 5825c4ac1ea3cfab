"""Packs assets, and loads them in three.js, Babylon and PlayCanvas under Chromium; a VRM also in three-vrm.

Each engine must draw a frame without an error, and hold the positions, morph targets and colour textures that mien
reads from the packed file, under the source's names. A file that has meshopt compression and at most the budget's bytes
is loaded as it is. The exit status is 1 if anything differs. Usage: loaders.py [--bytes N] [ASSET...]
"""

import argparse
import json
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from common import DATA, table
from playwright.sync_api import Error, sync_playwright

import mien
from mien.asset.formats.linked import texture_sides
from mien.asset.material import texture_image

ROOT = Path(__file__).resolve().parents[1]
CHARACTERS = (
    "heads/avatar.glb",
    *(f"characters/{own}" for own in ("valid.glb", "vroid.glb", "rogue.glb", "crimsom.vrm")),
)
ENGINES = {"three.js": "three", "Babylon": "babylon", "PlayCanvas": "playCanvas", "three-vrm": "threeVrm"}
IMPORTS = {
    "three": "three/build/three.module.js",
    "three/addons/": "three/examples/jsm/",
    "@pixiv/three-vrm": "@pixiv/three-vrm/lib/three-vrm.module.js",
    "@babylonjs/": "@babylonjs/",
    "playcanvas": "playcanvas/build/playcanvas.mjs",
    "meshoptimizer": "meshoptimizer/meshopt_decoder.mjs",
}
FLAGS = "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def site():
    """A folder with the page and the engines, and the address at which it is served."""
    with tempfile.TemporaryDirectory() as name:
        folder, imports = Path(name), {key: f"./node_modules/{path}" for key, path in IMPORTS.items()}
        (folder / "node_modules").symlink_to(ROOT / "node_modules")
        shutil.copy(Path(__file__).with_suffix(".mjs"), folder)
        head = f'<link rel="icon" href="data:,"><script type="importmap">{json.dumps({"imports": imports})}</script>'
        (folder / "index.html").write_text(f"<!doctype html>{head}<body>")
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
            server.socket.listen(128)  # Babylon is thousands of modules
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield folder, f"http://127.0.0.1:{server.server_port}/"
            server.shutdown()


def loaded(browser, address, engine, name):
    """What the engine holds of the file, or None; and the errors that it gave."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(address)
    try:
        call = "async ([engine, name]) => (await import('./loaders.mjs'))[engine](name)"
        return page.evaluate(call, [ENGINES[engine], name]), errors
    except Error as error:
        return None, [*errors, error.message]
    finally:
        page.close()


def checksums(part):
    """(1 + targets, 3) for the positions and each target's offsets, as loaders.mjs takes them."""
    corners = part.triangles.ravel()
    arrays = part.positions, *(target.get("POSITION", 0 * part.positions) for target in part.targets)
    return np.array([(1.0 + np.arange(len(corners)) % 7) @ np.abs(values[corners]) for values in arrays])


def is_part(primitive, sums, names):
    """Babylon adds offsets to positions in single precision, so a target's sum is only as exact as theirs."""
    return (
        len(primitive["sums"]) == len(sums)
        and np.allclose(primitive["sums"], sums, rtol=1e-5, atol=1e-7 * sums[0].max())
        and (names is None or primitive["targets"] == names)
    )


def differences(found, source, packed):
    for number, part in enumerate(packed.parts):
        names = packed.document["meshes"][part.mesh].get("extras", {}).get("targetNames")
        sums = checksums(part)
        if not any(is_part(primitive, sums, names) for primitive in found["primitives"]):
            yield f"part {number} has other positions or targets"
    if {name for own in source.parts for name in source.target_names(own)} != {
        name for own in packed.parts for name in packed.target_names(own)
    }:
        yield "the targets have other names than the source's"
    materials = [source.document["materials"][own.material] for own in source.parts if own.material is not None]
    named = {"nodes": source.document["nodes"], "materials": materials, "clips": source.document.get("animations", [])}
    for kind, entries in named.items():
        if lost := {entry["name"] for entry in entries if entry.get("name")} - set(found[kind]):
            yield f"{len(lost)} {kind} are missing, such as {min(lost)}"
    for number in {part.material for part in packed.parts} - {None}:
        info = packed.document["materials"][number].get("pbrMetallicRoughness", {}).get("baseColorTexture")
        if (image := texture_image(packed, info)) and list(texture_sides(image)) not in found["textures"]:
            yield f"material {number} lacks its texture"


def faults(browser, address, engine, source, packed):
    found, errors = loaded(browser, address, engine, packed.file.name)
    if found:
        errors += differences(found, source, packed)
    if found and "vrm" in found:
        shutil.copy(source.file, packed.file.with_name("source.vrm"))
        given, _ = loaded(browser, address, engine, "source.vrm")
        if not given or given["vrm"] != found["vrm"]:
            errors.append("its bones or expressions are not the source's")
    return [" ".join(error.split())[:200] for error in errors]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", nargs="*", type=Path, default=[DATA / name for name in CHARACTERS])
    parser.add_argument("--bytes", type=int, default=900_000)
    given, row, failed = parser.parse_args(), table("Character", "Bytes", *ENGINES), False
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with site() as (folder, address), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*FLAGS, ONLY_LOOPBACK])
        for number, path in enumerate(given.assets):
            source, is_vrm = mien.load(path), path.suffix.lower() == ".vrm"
            file = folder / f"packed-{number}{'.vrm' if is_vrm else '.glb'}"
            if source.storage == "meshopt" and source.sources == (path,) and path.stat().st_size <= given.bytes:
                shutil.copy(path, file)
            else:
                mien.save(mien.pack(source, bytes=given.bytes), file)
            packed, engines = mien.load(file), [own for own in ENGINES if is_vrm or own != "three-vrm"]
            results = {engine: faults(browser, address, engine, source, packed) for engine in engines}
            cells = ("; ".join(results[own][:3]) or "loads" if own in results else "" for own in ENGINES)
            row(path.name, f"{file.stat().st_size:,}", *cells)
            failed |= any(results.values())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
