"""The ratings as rows."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean

from mien.curate.server.rater_store import RaterStore
from mien.errors import InputError, about
from mien.io.files import PathLike, output_format, write_files
from mien.io.tables import encode_csv
from mien.web.server.store import Json

STORE, TOKEN = "ratings.sqlite", "ratings.token"
COLUMNS = ("rater", "id", "accept", "chosen")


def export(folder: PathLike, output: PathLike | None = None) -> list[Json]:
    """The ratings of the heads in `folder`, also written to `output` as CSV. The server may be running.

    `accept` is 1 or 0, and `chosen` says whether the head was picked by the `model` or at `random`.
    """
    path = Path(folder) / STORE
    if output is not None:
        output_format(output, (".csv",))
    if not path.is_file():
        with about(folder):
            raise InputError(f"has no {STORE}; collect ratings with `mien curate serve` first")
    with closing(RaterStore(path)) as store:
        rows = rows_of(store)
    if output is not None:
        write_files({Path(output): encode_csv(COLUMNS, rows)}, inputs=[path, Path(folder) / "heads.csv"])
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
    """The owner's view: how strict each rater is, and how like the expert."""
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
        "remark": f"The expert is “{expert}”. Agreement is the share of like verdicts on the heads that both rated.",
        "columns": ["rater", "accepted", "shared_with_expert", "agreement"],
        "rows": rows,
        "observers": [{"observer": name, "answers": len(verdicts[name]), "latest": latest[name]} for name in latest],
    }
