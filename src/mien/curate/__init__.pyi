from .acceptability.training import train as train
from .acceptability.verdicts import apply as apply
from .generation.pipeline import generate as generate
from .server import export as export
from .server import serve as serve
from .server import serving as serving
