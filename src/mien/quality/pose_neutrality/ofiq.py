"""Writes yaw, pitch and roll in the CSV layout of OFIQ. They are the only measures that both programs have."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from mien.io.tables import csv_line
from mien.quality.pose_neutrality.pose import iso_score

_NAMES = {name: f"HeadPose{name.capitalize()}" for name in ("yaw", "pitch", "roll")}

# OFIQ ends its header with a separator, and its rows without.
HEADER = csv_line(
    ["Filename", *_NAMES.values(), *(f"{n}.scalar" for n in _NAMES.values()), "assessment_time_in_ms", ""], ";"
)


def ofiq_line(row: Mapping[str, Any]) -> bytes:
    """A photo that failed has raw values of 0 and scores of −1."""
    angles = [float(row[name] or 0) for name in _NAMES]
    scores = [-1 if row["error"] else int(iso_score(angle)) for angle in angles]
    raw = [int(angle) if angle.is_integer() else Decimal(f"{angle:.6f}") for angle in angles]
    return csv_line([row["file"], *raw, *scores, int(row.get("milliseconds") or 0)], ";")
