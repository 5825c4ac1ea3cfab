"""The table of scores on the study owner's results page."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from mien.errors import InputError
from mien.study.analysis.codes import REFERENCE
from mien.study.analysis.scaling import fit_scale
from mien.study.analysis.trials import trials_of
from mien.web.server.store import Json


def jod_table(records: Sequence[Json]) -> Json:
    table = {"title": "JODs", "columns": ["condition", "jod", "jod_low", "jod_high"], "rows": []}
    try:
        found = fit_scale(trials_of(records), bootstrap=100)
    except InputError as error:
        return table | {"remark": f"No scale yet: {error}" if records else "No answers yet."}
    remark = "Higher is better. At a gap of one JOD, 75% of answers prefer the better one. Limits are 95% intervals."
    outliers = f" Observers left out as outliers: {', '.join(found.removed)}." if found.removed else ""
    return table | {"rows": _ranked(found.rows, "jod"), "remark": remark + outliers}


def rating_table(records: Sequence[Json]) -> Json:
    """Return each condition's mean rating. Each observer counts once, by the mean of their own ratings."""
    given: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        # The copies of the reference are pooled.
        name = f"0_{REFERENCE}_{REFERENCE}" if record.get("part") == REFERENCE else record["condition"]
        given[name][record["observer"]].append(record["rating"])
    rows = []
    for condition, ratings in given.items():
        means = np.array([np.mean(own) for own in ratings.values()])
        row = {"condition": condition, "mean": means.mean(), "observers": len(means)}
        if len(means) > 1:
            half_width = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
            row |= {"low": max(1, means.mean() - half_width), "high": min(10, means.mean() + half_width)}
        rows.append(row)
    remark = "From 1 to 10. The limits are Student's 95% interval over observers." if rows else "No answers yet."
    columns = ["condition", "mean", "low", "high", "observers"]
    return {"title": "Mean ratings", "columns": columns, "rows": _ranked(rows, "mean"), "remark": remark}


def _ranked(rows: Sequence[Json], column: str) -> list[Json]:
    return sorted(rows, key=lambda row: -row[column])
