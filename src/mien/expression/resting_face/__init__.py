"""Whether a neutral face looks angry or sad (Neth and Martinez 2009)."""
