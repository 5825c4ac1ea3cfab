"""Measures of a face: ordinal contrast, and its proportions at rest."""
