"""The shapes and attributes of many people, read from files and aligned."""
