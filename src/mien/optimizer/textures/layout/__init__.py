"""New UV layouts that give more texels to what viewers look at."""
