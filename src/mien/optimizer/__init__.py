"""Reduces an asset to a budget with the least loss where viewers look, measures the errors, and reports them."""
