"""The report that shows a result beside its source."""
