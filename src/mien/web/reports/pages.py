"""Self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

PACKAGE = Path(__file__).parents[2]


def base64_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64_text(data)}"


def render_page(template: str, **content: Any) -> bytes:
    """Fill a template, which is named by its path in the package. All text is escaped."""
    environment = Environment(
        loader=FileSystemLoader(PACKAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(template).render(content).encode(errors="replace")
