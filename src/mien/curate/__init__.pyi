from .generation import generate as generate
from .live import export as export
from .live import serve as serve
from .live import serving as serving
from .training import train as train
from .verdicts import apply as apply
