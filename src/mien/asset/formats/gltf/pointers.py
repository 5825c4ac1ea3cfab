"""KHR_animation_pointer, by which an animation channel names any property of the document."""

from mien.asset.model import Json

POINTER = "KHR_animation_pointer"


def pointer_of(channel: Json) -> list[str]:
    """The steps of a channel's pointer, such as ["nodes", "0", "weights"]. An ordinary channel has none."""
    return str(channel["target"].get("extensions", {}).get(POINTER, {}).get("pointer")).split("/")[1:]


def pointing_at(channel: Json, steps: list[str]) -> Json:
    """A copy of a channel with another pointer."""
    return {**channel, "target": {"path": "pointer", "extensions": {POINTER: {"pointer": "/".join(["", *steps])}}}}
