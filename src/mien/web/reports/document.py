"""A plain report: sections of text, plots, captioned pictures and a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mien.io.tables import shown
from mien.web.reports.pages import data_url, render_page

MOST_ROWS = 5000


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    figures: Sequence[bytes] = ()  # PNG, each as wide as the page
    gallery: Sequence[tuple[bytes, str]] = ()  # JPEG and caption
    rows: Sequence[Mapping[str, Any]] = ()
    columns: Sequence[str] = ()  # by default, the first row's
    wide: bool = False  # the gallery's pictures are twice as wide as high


def document(
    title: str, summary: str, sections: Sequence[Section], *, sliders: Mapping[str, Any] | None = None
) -> bytes:
    """Render a report.

    `sliders` describes interactive shapes to show above the sections, in the form that sliders.js reads.
    """
    content = {"title": title, "summary": summary, "sections": list(map(_filled, sections))}
    return render_page(
        "web/reports/sliders.html" if sliders else "web/reports/document.html", sliders=sliders, **content
    )


def _filled(section: Section) -> dict[str, Any]:
    columns = section.columns or list(section.rows[0] if section.rows else ())
    return {
        "heading": section.heading,
        "text": section.text + f" The table shows the first {MOST_ROWS:,} rows." * (len(section.rows) > MOST_ROWS),
        "figures": [data_url(figure, "png") for figure in section.figures],
        "gallery": [(data_url(picture, "jpeg"), caption) for picture, caption in section.gallery],
        "wide": section.wide,
        "columns": [name.replace("_", " ") for name in columns],
        "rows": [[shown(row.get(name)) for name in columns] for row in section.rows[:MOST_ROWS]],
    }
