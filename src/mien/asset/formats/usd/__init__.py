"""Universal Scene Description, written through Pixar's usd-core."""
