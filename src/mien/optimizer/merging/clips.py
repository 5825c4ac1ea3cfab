"""Points an asset's clips at the merged mesh."""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.model import Accessor, Json
from mien.optimizer.merging.channels import is_lost, sets_weights
from mien.optimizer.merging.morphs import Target


def add_accessor(accessors: dict[int, Accessor], values: Array, description: Json) -> int:
    number = next(number for number in range(len(accessors) + 1) if number not in accessors)
    accessors[number] = Accessor(values.astype(np.float32), description)
    return number


def retargeted(asset: Asset, targets: Sequence[Target], node: int, accessors: dict[int, Accessor]) -> list[Json]:
    """The clips, each with one channel for the weights of `node` in place of all those for meshes and materials.

    Every clip keeps its length. The key frames that stay, and the new ones, are put into `accessors`.
    """
    clips, ends = [], []
    for clip in asset.document.get("animations", []):
        channels = [own for own in clip["channels"] if not (is_lost(own) or sets_weights(own))]
        used = {old: new for new, old in enumerate(dict.fromkeys(channel["sampler"] for channel in channels))}
        samplers = [clip["samplers"][old] for old in used]
        accessors |= {own[end]: asset.accessors[own[end]] for own in samplers for end in ("input", "output")}
        channels = [{**channel, "sampler": used[channel["sampler"]]} for channel in channels]
        clips.append({**clip, "channels": channels, "samplers": samplers})
        ends.append((_end(asset, samplers), _end(asset, clip["samplers"])))
    for number, (clip, (reached, end)) in enumerate(zip(clips, ends, strict=True)):
        if keys := [target.curves[number].times for target in targets if number in target.curves]:
            times = np.unique(np.concatenate([*keys, [end]]).astype(np.float32))
            columns = [np.interp(times, *target.curves.get(number, ([0], [target.default]))) for target in targets]
            _add_channel(
                clip, accessors, {"node": node, "path": "weights"}, times, np.transpose(columns).reshape(-1, 1)
            )
        elif reached < end:  # a channel that changes nothing
            _add_channel(clip, accessors, {"node": node, "path": "scale"}, np.array([end]), np.ones((1, 3)))
    return clips


def _end(asset: Asset, samplers: Sequence[Json]) -> float:
    return max((float(asset.accessors[sampler["input"]].values.max()) for sampler in samplers), default=-1)


def _add_channel(clip: Json, accessors: dict[int, Accessor], target: Json, times: Array, values: Array) -> None:
    bounds = {"type": "SCALAR", "min": [float(times[0])], "max": [float(times[-1])]}
    kind = {"type": "SCALAR" if values.shape[1] == 1 else "VEC3"}
    clip["channels"].append({"sampler": len(clip["samplers"]), "target": target})
    clip["samplers"].append(
        {"input": add_accessor(accessors, times[:, None], bounds), "output": add_accessor(accessors, values, kind)}
    )
