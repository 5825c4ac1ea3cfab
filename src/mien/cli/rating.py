"""The commands that put heads before raters, and take their ratings out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import answer
from mien.cli.serving import AllowHost, Host, Port, announcer


def serve(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="With portraits/ID.jpg or .png, and heads.csv if you have it.")
    ],
    expert: Annotated[str, Option(metavar="NAME", help="The rater who gets the heads that teach most.")] = "expert",
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_host: AllowHost = None,
    seed: Annotated[int, Option(help="The same seed and ratings give the same order.")] = 0,
    as_json: o.Json = False,
) -> None:
    """Let people accept or reject heads in the browser, until Ctrl+C. Ratings go to DIR/ratings.sqlite."""
    from mien.curate import live

    ready = announcer("Raters", as_json)
    live.serve(folder, ready=ready, expert=expert, host=host, port=port, allow_hosts=allow_host or (), seed=seed)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of heads that was or is being served.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.csv", help="Columns rater,id,accept,chosen.")],
    as_json: o.Json = False,
) -> None:
    """Write the ratings as a table, also while they are being collected."""
    from mien.curate import live

    rows = live.export(folder, output)
    raters = len({row["rater"] for row in rows})
    result = {"file": str(output), "ratings": len(rows), "raters": raters}
    answer(result, as_json, f"Wrote {output}: {len(rows):,} ratings; raters: {raters:,}")
