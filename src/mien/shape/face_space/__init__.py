"""The norm-based face space: a mean face and the principal modes around it."""
