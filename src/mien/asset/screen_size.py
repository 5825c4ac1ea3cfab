"""From a size on screen to the camera distance at which an asset has it."""

import math

SCREEN_HEIGHT = 1080  # pixels
FIELD_OF_VIEW = 60  # degrees, vertical


def switch_distance(longest_side: float, screen_height: float) -> float:
    """The distance, in the units of `longest_side`, at which that side covers `screen_height` pixels."""
    return longest_side * SCREEN_HEIGHT / (2 * screen_height * math.tan(math.radians(FIELD_OF_VIEW / 2)))
