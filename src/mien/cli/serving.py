"""The commands that put a study before observers, and take their answers out."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import answer
from mien.files import read_text

if TYPE_CHECKING:
    from mien.web.server import Address

Folder = Annotated[
    Path, Argument(metavar="DIR", help="A folder from `study distort`, or one of pictures, videos, meshes or splats.")
]
Host = Annotated[str, Option(help="The address to listen on; 0.0.0.0 lets other machines in.")]
Port = Annotated[int, Option(help="0 picks a free one.")]
AllowHost = Annotated[
    list[str] | None, Option(metavar="NAME", help="A name by which people reach this machine. Repeatable.")
]


def announcer(who: str, as_json: bool) -> Callable[["Address"], None]:
    """What a command does once its server listens."""

    def ready(address: "Address") -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl+C
        lines = f"{who}: {address.url}", f"Results, for you alone: {address.results}", "Ctrl+C stops the server."
        answer({"url": address.url, "results": address.results}, as_json, *lines)
        sys.stdout.flush()

    return ready


def serve(
    folder: Folder,
    task: Annotated[str, Option(help="pairs, or rating from 1 to 10.")] = "pairs",
    trials: Annotated[
        int | None, Option(metavar="N", help="For each observer; by default 250, or fewer in a small study.")
    ] = None,
    training: Annotated[int, Option(metavar="N", help="Practice trials, whose answers are kept apart.")] = 5,
    instructions: Annotated[Path | None, Option(metavar="FILE.txt", help="Your own text for the first screen.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="Your own question above each trial.")] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Pairs never to show, as condition_A,condition_B.")
    ] = None,
    sampler: Annotated[str, Option(help="active, or random.")] = "active",
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_host: AllowHost = None,
    seed: Annotated[int, Option(help="The same seed and answers give the same trials.")] = 0,
    as_json: o.Json = False,
) -> None:
    """Run a study in the browser, until Ctrl+C. Answers go to DIR/study.sqlite."""
    from mien.study import live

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
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.csv", help="A row for each answer.")],
    training: Annotated[bool, Option("--training", help="The practice answers, in place of the study's.")] = False,
    as_json: o.Json = False,
) -> None:
    """Write a study's answers as a table, also while it is being served."""
    from mien.study import live

    rows = live.export(folder, output, training=training)
    observers = len({row["observer"] for row in rows})
    result = {"file": str(output), "answers": len(rows), "observers": observers}
    answer(result, as_json, f"Wrote {output}: {len(rows):,} answers; observers: {observers:,}")
