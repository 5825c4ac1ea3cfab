"""Rating heads in the browser: who is shown which, and what they said."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.curate.live.answers import export as export
    from mien.curate.live.session import serve as serve
    from mien.curate.live.session import serving as serving

__getattr__, __dir__ = lazy_names(__name__, {"answers": ("export",), "session": ("serve", "serving")})
