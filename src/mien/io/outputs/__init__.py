"""The one way in which outputs are written, owned and resumed.

- `writing`: a file is written under a temporary name of its own, and then renamed. An input is never replaced.
- `lock`: long work holds a lock on its output, so a second run with the same output is refused.
- `folder`: in a folder of outputs, only files that mien wrote, and that nobody has changed, are replaced.
- `journal` and `checkpoint`: unfinished work is kept beside the output, and is removed when the run succeeds.
"""
