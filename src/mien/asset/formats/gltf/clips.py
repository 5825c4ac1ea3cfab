"""Writes animations small: a constant channel keeps one key, and one that is always at rest is dropped."""

import json
from collections import defaultdict

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf.buffers import fractions as decoded
from mien.asset.formats.gltf.quantise import exponential, fractions
from mien.asset.formats.gltf.streams import Stored, Streams
from mien.asset.model import Asset, Json
from mien.geometry.measure import normalised

AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
FRACTION = 2**-11  # the step of a scale or of a morph weight, at the default precision of rotations


def is_plain(asset: Asset, clip: Json) -> bool:
    """Whether a clip moves only nodes and morph weights, and has nothing that may refer to its samplers."""
    entries = (clip, *clip["channels"], *clip["samplers"], *(channel["target"] for channel in clip["channels"]))
    counts = [[len(asset.accessors[own[key]].values) for key in ("input", "output")] for own in clip["samplers"]]
    moves = all("node" in own["target"] and own["target"]["path"] in (*AT_REST, "weights") for own in clip["channels"])
    return moves and not any("extensions" in entry for entry in entries) and not any(b % a for a, b in counts)


class Clips:
    """Rewrites the plain clips of one asset."""

    def __init__(self, asset: Asset, streams: Streams, steps: Array, *, filters: bool) -> None:
        """`steps` (nodes,) is the step of each node's translation, in its parent's units."""
        self._asset, self._streams, self._steps, self._filters = asset, streams, steps, filters
        self._moves: dict[tuple[int, str], bool] = defaultdict(bool)
        for clip in asset.document.get("animations", []):
            for channel in clip["channels"]:
                key = channel["target"].get("node", -1), channel["target"]["path"]
                self._moves[key] = self._moves[key] or not self._rests(*key, clip["samplers"][channel["sampler"]])

    def _values(self, index: int) -> Array:
        accessor = self._asset.accessors[index]
        return (
            decoded(accessor.values) if accessor.description.get("normalized") else accessor.values.astype(np.float32)
        )

    def _step(self, node: int, path: str) -> float:
        coarser = 2.0 ** (12 - self._asset.precision.rotation_bits)
        return float(self._steps[node]) if path == "translation" else FRACTION * coarser

    def _rests(self, node: int, path: str, sampler: Json) -> bool:
        if path not in AT_REST or node < 0 or sampler.get("interpolation") == "CUBICSPLINE":
            return False
        values, rest = self._values(sampler["output"]), self._asset.document["nodes"][node].get(path, AT_REST[path])
        return values.shape[1] == len(rest) and bool(np.abs(values - rest).max() <= self._step(node, path) / 2)

    def __call__(self, clip: Json) -> Json:
        """Rewrite a clip. A channel is dropped only if it is at rest in every clip, since clips reset each other."""
        samplers: dict[str, int] = {}
        end = max(self._values(sampler["input"]).max() for sampler in clip["samplers"])
        channels = [own for own in clip["channels"] if self._moves[own["target"]["node"], own["target"]["path"]]]
        made = []
        for number, channel in enumerate(channels or clip["channels"][:1]):
            sampler = self._sampler(channel["target"], clip["samplers"][channel["sampler"]], end, holds_end=not number)
            made.append({**channel, "sampler": samplers.setdefault(json.dumps(sampler), len(samplers))})
        return {**clip, "channels": made, "samplers": list(map(json.loads, samplers))}

    def _sampler(self, target: Json, sampler: Json, end: float, *, holds_end: bool) -> Json:
        """With `holds_end`, the sampler lasts until `end`. One in each clip does, so the clip keeps its length."""
        times, values, path = self._values(sampler["input"]), self._values(sampler["output"]), target["path"]
        step, stored = self._step(target["node"], path), Stored(values)
        if sampler.get("interpolation") != "CUBICSPLINE":
            keys = values.reshape(len(times), -1)
            if np.ptp(keys, axis=0).max() <= step / 2:
                times, keys = np.full((1, 1), end * holds_end, np.float32), keys[:1]
            elif holds_end and times[-1] < end:
                times, keys = np.vstack([times, np.full((1, 1), end, np.float32)]), np.vstack([keys, keys[-1:]])
            stored = self._rounded(path, keys.reshape(-1, values.shape[1]), step)
        rest = {key: value for key, value in sampler.items() if value != "LINEAR"}
        inputs = self._streams.accessor("times", Stored(times), bounded=True)
        return rest | {"input": inputs, "output": self._streams.accessor(path, stored)}

    def _rounded(self, path: str, values: Array, step: float) -> Stored:
        if path != "rotation":
            return exponential(values, step) if self._filters else Stored(values)
        values = normalised(values.astype(float)).astype(np.float32)
        if not self._filters:
            return fractions(values, "<i2")
        import meshopt

        rows = meshopt.encode_filter_quat(values, 8, self._asset.precision.rotation_bits)
        return fractions(values, "<i2")._replace(filter="QUATERNION", rows=rows)
