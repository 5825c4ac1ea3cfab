"""Exports the ratings as the rows of a table, and summarises the raters."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean

from mien.curate.server.rater_store import RaterStore
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.web.reports.outputs import Outputs
from mien.web.server.store import Json

STORE, TOKEN = "ratings.sqlite", "ratings.token"
COLUMNS = ("rater", "id", "accept", "chosen")


def export(folder: PathLike, output: PathLike | None = None, *, report: PathLike | None = None) -> list[Json]:
    """Read the ratings of a folder's heads as a table. The server may still be running.

    Parameters
    ----------
    folder : path
        A folder of heads that was or is being served.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    report : path, optional
        An HTML file to write a self-contained page to.

    Returns
    -------
    list of dict
        A row for each rating: the `rater`, the head's `id`, `accept` (1 or 0), and `chosen`, which says whether
        the head was picked by the "model" or at "random".

    Raises
    ------
    InputError
        If the folder has no ratings.sqlite, or that file is damaged.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    path = Path(folder) / STORE
    outputs = Outputs(output, report=report, inputs=[path, Path(folder) / "heads.csv"])
    if not path.is_file():
        with about(folder):
            raise InputError(f"has no {STORE}; collect ratings with `mien curate serve` first")
    with closing(RaterStore(path)) as store:
        rows = rows_of(store)
    raters = len({row["rater"] for row in rows})
    outputs.table(COLUMNS, rows)
    outputs.report_table("Ratings", (), rows, f"Ratings: {len(rows):,}. Raters: {raters:,}.")
    outputs.write()
    return rows


def rows_of(store: RaterStore) -> list[Json]:
    trials = store.fields("id", "chosen")
    names = store.names()  # after the trials, since raters may be joining
    return [
        {"rater": names[rater], "id": head, "accept": accept, "chosen": chosen}
        for rater, accept, head, chosen in trials
        if accept is not None
    ]


def raters_table(store: RaterStore, expert: str) -> Json:
    """Return the table for the owner's page: how strict each rater is, and how often they agree with the expert."""
    trials, names = store.answered(), store.names()
    verdicts: dict[str, dict[str, int]] = defaultdict(dict)
    for trial in trials:
        verdicts[names[trial.observer]][trial.content["id"]] = trial.answer or 0
    experts, rows = verdicts.get(expert, {}), []
    for name, own in verdicts.items():
        same = [own[head] == experts[head] for head in own.keys() & experts.keys()]
        agreement = {"shared_with_expert": len(same), "agreement": fmean(same) if same else None}
        rows.append({"rater": name, "accepted": fmean(own.values()), **(agreement if name != expert else {})})
    latest = {names[trial.observer]: trial.time for trial in trials}
    return {
        "title": "Verdicts",
        "remark": f"The expert is “{expert}”. Agreement is the share of equal verdicts on the heads that both rated.",
        "columns": ["rater", "accepted", "shared_with_expert", "agreement"],
        "rows": rows,
        "observers": [{"observer": name, "answers": len(verdicts[name]), "latest": latest[name]} for name in latest],
    }
