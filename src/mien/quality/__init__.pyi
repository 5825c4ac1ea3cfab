from .evaluation.discard import edc as edc
from .evaluation.pose_fitting import fit as fit
from .pose_neutrality.scoring import score as score
from .recognition.matching import pairs as pairs
from .recognition.synthetic_set import synth as synth
