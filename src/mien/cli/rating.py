"""The commands that put heads before raters, and take their ratings out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import announcer
from mien.cli.results import Results


def serve(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="With portraits/ID.jpg or .png, and heads.csv if you have it.")
    ],
    expert: Annotated[str, Option(metavar="NAME", help="The rater who gets the heads that teach most.")] = "expert",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect ratings in the browser, until Ctrl+C. They go to DIR/ratings.sqlite."""
    from mien.curate import server as live

    ready = announcer("Raters", as_json)
    live.serve(folder, ready=ready, expert=expert, host=host, port=port, allow_hosts=allow_host or (), seed=seed)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of heads that was or is being served.")],
    output: Annotated[Path, o.output("FILE.csv", "Columns rater,id,accept,chosen.")],
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Write the ratings as a table, also while serving."""
    from mien.curate import server as live

    results = Results(report=report)
    rows = live.export(folder, output)
    raters = len({row["rater"] for row in rows})
    summary = f"Ratings: {len(rows):,}. Raters: {raters:,}."
    results.report_table("Ratings", (), rows, summary)
    results.finish({"file": str(output), "ratings": len(rows), "raters": raters}, as_json, summary, written=[output])
