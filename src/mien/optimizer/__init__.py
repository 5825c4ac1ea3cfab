"""The main job: spend a budget where viewers look, judge the result, and report it."""
