from .acceptability.applying import apply as apply
from .acceptability.training import train as train
from .acceptability.verdicts import Verdicts as Verdicts
from .generation.pipeline import Generated as Generated
from .generation.pipeline import generate as generate
from .server import export as export
from .server import serve as serve
from .server import serving as serving
