"""The rating server's page, portraits and results."""

from pathlib import Path

from mien.curate.server.answers import COLUMNS, raters_table, rows_of
from mien.curate.server.heads import MEDIA_TYPES, Heads
from mien.curate.server.rater_store import MAX_NAME, RaterStore
from mien.io.files import read_bytes
from mien.io.tables import encode_csv
from mien.web.reports.pages import render_page
from mien.web.server.site import Medium, Words
from mien.web.server.store import Json, Store


class RatingSite:
    words = Words("rater", "rating", "head")
    scripts = Path(__file__).parent

    def __init__(self, heads: Heads, store: RaterStore, expert: str) -> None:
        self._portraits, self._store, self._expert = heads.portraits, store, expert
        self.trials = len(heads.portraits)

    def page(self) -> bytes:
        return render_page("curate/server/rating.html", heads=self.trials, expert=self._expert, longest=MAX_NAME)

    def medium(self, content: Json, slot: int) -> Medium | None:
        if slot or (path := self._portraits.get(content["id"])) is None:
            return None
        return Medium(read_bytes(path), MEDIA_TYPES[path.suffix.lower()])

    def common(self, number: int) -> None:
        """Return nothing, as the trials have no reference picture in common."""

    def results(self, store: Store) -> Json:
        return raters_table(self._store, self._expert)

    def csv(self, store: Store) -> bytes:
        return encode_csv(COLUMNS, rows_of(self._store))
