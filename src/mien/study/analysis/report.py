"""The HTML report of a scaled study."""

from dataclasses import asdict

from matplotlib.figure import Figure

from mien.study.analysis.scaling import Scale
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure

_METHODS = {"bayes": "a Gaussian prior of learned variance", "pwcmp": "pwcmp's prior"}


def scale_report(result: Scale, figure: Figure) -> bytes:
    facts = result.describe()
    summary = (
        f"{facts['trials']:,} trials by {facts['observers']:,} observers, scaled by Thurstone's model with "
        f"{_METHODS[result.method]}. At a gap of one JOD, 75% of answers prefer the better condition."
    )
    sections = [Section("Scale", figures=[encode_figure(figure, ".png")], rows=result.rows, columns=result.columns)]
    if result.observers:
        rows = [asdict(o) | {"removed": "yes" * o.removed} for o in sorted(result.observers, key=lambda o: -o.score)]
        text = "A score is the distance below the lower quartile, in interquartile ranges. Outliers score over 1.5."
        sections.append(Section("Observers", text, rows=rows))
    return document("Pairwise study", summary, sections)
