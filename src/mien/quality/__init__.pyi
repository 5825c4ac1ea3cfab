from .discard import edc as edc
from .grid import synth as synth
from .matching import pairs as pairs
from .refit import fit as fit
from .scoring import score as score
