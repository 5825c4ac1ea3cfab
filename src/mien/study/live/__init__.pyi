from .answers import export as export
from .session import serve as serve
from .session import serving as serving
