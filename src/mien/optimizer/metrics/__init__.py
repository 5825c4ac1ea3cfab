"""Image metrics that say how different a result looks from its source."""
