from .answers import export as export
from .launch import serve as serve
from .launch import serving as serving
