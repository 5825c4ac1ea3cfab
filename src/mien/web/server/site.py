"""The interface through which a server gets its page, its media and its results."""

from pathlib import Path
from typing import NamedTuple, Protocol

from mien.web.server.store import Json, Store


class Medium(NamedTuple):
    content: bytes | Path
    media_type: str


class Words(NamedTuple):
    person: str = "observer"
    answer: str = "answer"
    trial: str = "trial"


class Site(Protocol):
    """What a server sends to browsers. A trial's content, which names its conditions, stays on the server."""

    @property
    def words(self) -> Words:
        """The words that the owner's page uses for people, answers and trials."""

    @property
    def scripts(self) -> Path:
        """The folder of its page's own scripts."""

    @property
    def trials(self) -> int:
        """The number of trials for each observer, without training."""

    def page(self) -> bytes:
        """The observers' HTML."""

    def medium(self, content: Json, slot: int) -> Medium | None:
        """Return the stimulus for one position on the screen."""

    def common(self, number: int) -> Medium | None:
        """Return a stimulus that many trials share and that needs no hiding, such as a reference."""

    def results(self, store: Store) -> Json:
        """The owner's table: its `title`, `columns` and `rows`, and a `remark`."""

    def csv(self, store: Store) -> bytes:
        """All the answers."""
