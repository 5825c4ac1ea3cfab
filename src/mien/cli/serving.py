"""The commands that put a study before observers, and take their answers out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import announcer
from mien.cli.results import Results
from mien.io.files import read_text

Folder = Annotated[
    Path, Argument(metavar="DIR", help="A folder from `study distort`, or one of pictures, videos, meshes or splats.")
]


def serve(
    folder: Folder,
    task: Annotated[str, Option(metavar="pairs|rating", help="Choose between two, or rate from 1 to 10.")] = "pairs",
    trials: Annotated[
        int | None, Option(metavar="N", help="For each observer. [default: 250, or fewer in a small study]")
    ] = None,
    training: Annotated[int, Option(metavar="N", help="Practice trials, whose answers are kept apart.")] = 5,
    instructions: Annotated[Path | None, Option(metavar="FILE.txt", help="Your own text for the first screen.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="Your own question above each trial.")] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Pairs never to show, as condition_A,condition_B.")
    ] = None,
    sampler: Annotated[str, Option(metavar="active|random", help="active shows the pairs that teach most.")] = "active",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect answers in the browser, until Ctrl+C. They go to DIR/study.sqlite."""
    from mien.study import server as live

    live.serve(
        folder,
        ready=announcer("Observers", as_json),
        task=task,
        trials=trials,
        training=training,
        instructions=read_text(instructions) if instructions else None,
        question=question,
        exclude=exclude,
        sampler=sampler,
        host=host,
        port=port,
        allow_hosts=allow_host or (),
        seed=seed,
    )


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a study that was or is being served.")],
    output: Annotated[Path, o.output("FILE.csv", "A row for each answer.")],
    training: Annotated[bool, Option("--training", help="The practice answers, in place of the study's.")] = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Write the answers as a table, also while serving."""
    from mien.study import server as live

    results = Results(report=report)
    rows = live.export(folder, output, training=training)
    observers = len({row["observer"] for row in rows})
    summary = f"Answers: {len(rows):,}. Observers: {observers:,}."
    results.report_table("Answers", (), rows, summary)
    result = {"file": str(output), "answers": len(rows), "observers": observers}
    results.finish(result, as_json, summary, written=[output])
