"""A study in the browser: what observers are shown, and what they answered."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.study.live.answers import export as export
    from mien.study.live.session import serve as serve
    from mien.study.live.session import serving as serving

__getattr__, __dir__ = lazy_names(__name__, {"answers": ("export",), "session": ("serve", "serving")})
