"""The stimuli of a study: a head, distorted in one small ball at a time (Jiang et al. 2024, section 3)."""

from mien.study.stimuli.change import Change, Decal, Edit
from mien.study.stimuli.pipeline import distort
from mien.study.stimuli.store import MANIFEST, Stimuli, Stimulus, open_stimuli

__all__ = ["MANIFEST", "Change", "Decal", "Edit", "Stimuli", "Stimulus", "distort", "open_stimuli"]
