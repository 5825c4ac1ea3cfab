"""The command that judges versions of an asset."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from mien.cli import options as o
from mien.cli.results import Results


def compare(
    reference: Annotated[Path, Argument(metavar="REFERENCE", help="The source.")],
    candidates: Annotated[list[Path], Argument(metavar="CANDIDATE...", help="Versions of it, from any tool.")],
    output: Annotated[Path | None, o.output("FILE", ".json, .csv, .html, or .png for heat maps.")] = None,
    kind: o.Kind = "simplification",
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Measure how different candidates look from a reference."""
    import mien
    from mien.optimizer.report.page import ENDINGS, encode_comparison

    results = Results(output, endings=ENDINGS, report=report, inputs=[landmarks, table])
    comparison = mien.compare(reference, *candidates, kind=kind, landmarks=landmarks, table=table)
    results.protect([*comparison.reference.asset.sources, *(path for e in comparison.entries for path in e.sources)])
    if output:
        results.files[output] = encode_comparison(comparison, output)
    results.report_comparison(comparison)
    results.show(comparison.columns, comparison.results)
    results.finish({"results": comparison.results}, as_json)
