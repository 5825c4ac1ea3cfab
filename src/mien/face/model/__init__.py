"""Linear head models: the bundled one, and those that users bring."""
