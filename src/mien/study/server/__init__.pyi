from .answers import export as export
from .launch import Address as Address
from .launch import serve as serve
from .launch import serving as serving
