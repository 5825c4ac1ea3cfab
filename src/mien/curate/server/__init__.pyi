from .answers import export as export
from .serving import serve as serve
from .serving import serving as serving
