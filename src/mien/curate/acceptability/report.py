"""The pages of a trained model and of its verdicts."""

from pathlib import Path
from typing import Any

import numpy as np

from mien.curate.acceptability.comparison import COLUMNS
from mien.curate.acceptability.model import described
from mien.curate.acceptability.verdicts import VERDICTS, Verdicts
from mien.errors import MienError
from mien.face.measures.resting import LONDON, look_of, photo_proportions
from mien.face.photo_fit.fit import fit_photo
from mien.face.photo_fit.photos import photo_files, read_photo
from mien.io.images import encode_image, shrunk
from mien.io.tables.reading import read_table
from mien.io.tables.table import Table
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure

SHOWN, MAPPED = 12, 1500  # heads in a gallery, and in the t-SNE picture


def model_report(facts: dict[str, Any]) -> bytes:
    return document("A trained curator", "", model_sections(facts))


def model_sections(facts: dict[str, Any]) -> list[Section]:
    text = (
        f"Means over random splits of the expert's {facts['rated']:,} heads, with a fifth held out. "
        f"Those with +ratings also see the proxies' ratings of those. {facts['method']} is in use."
    )
    sections = [
        Section("Methods", text, rows=facts["results"], columns=COLUMNS),
        Section(
            "Proxies", "Each one's correlation with the expert, over the heads that both rated.", rows=facts["proxies"]
        ),
        Section(
            "What matters",
            "Each feature's share of the distance between heads, as learned.",
            rows=facts["relevance"][:15],
        ),
    ]
    return [section for section in sections if section.rows]


def verdict_report(verdicts: Verdicts, features: Path) -> bytes:
    folder = features if (features / "heads.csv").is_file() else features.parent
    scores, pictures = np.array([row["score"] for row in verdicts]), _Pictures(folder)
    rated = np.isfinite(verdicts.votes).sum(axis=0)
    # Disputed heads are sorted by the raters' disagreement, and then by the model's uncertainty.
    share = np.nansum(verdicts.votes, axis=0) / np.maximum(rated, 1)
    galleries = {
        "Best": np.argsort(-scores, kind="stable"),
        "Worst": np.argsort(scores, kind="stable"),
        "Disputed": np.lexsort((np.abs(scores), -share * (1 - share))),
    }
    sections = [Section("The heads", "By t-SNE of their features.", figures=[_map(verdicts)])] * (len(scores) > 4)
    for name, order in galleries.items():
        rows = [verdicts[k] for k in order[:SHOWN]]
        cards = [card for row in rows if (card := pictures.card(row))]
        sections.append(Section(name, gallery=cards, rows=() if cards else rows))
    if pictures.looks:
        rows = [
            row | {"at_rest": look} for row in verdicts if (look := pictures.looks.get(row["id"])) in ("angry", "sad")
        ]
        text = "Heads whose proportions make them look angry or sad at rest. This is appearance, not feeling."
        sections.append(Section("Resting looks", text, rows=sorted(rows, key=lambda row: -row["score"])))
    return document("Curated heads", verdicts.summary(), [*sections, *model_sections(described(verdicts.model))])


def _map(verdicts: Verdicts) -> bytes:
    from sklearn.manifold import TSNE

    heads = np.random.default_rng(0).permutation(len(verdicts))[:MAPPED]
    weights = verdicts.model.learned.get("weights", np.ones(1))
    points = verdicts.values[heads] * np.sqrt(weights / weights.mean())
    places = TSNE(perplexity=min(30, len(heads) / 4), init="random", max_iter=500, random_state=0).fit_transform(points)
    figure, (axes,) = new_figure(7, 6)
    for verdict, colour, marker in zip(VERDICTS, ("tab:blue", "silver", "tab:orange"), "o.x", strict=True):
        own = np.array([verdicts[k]["verdict"] == verdict for k in heads])
        axes.scatter(places[own, 0], places[own, 1], s=16, c=colour, marker=marker, label=verdict)
    axes.set(xticks=[], yticks=[])
    axes.legend()
    return encode_figure(figure, ".png")


class _Pictures:
    """Portraits beside the features, with resting looks from `generate`'s table or else from the picture."""

    def __init__(self, folder: Path) -> None:
        has_any = (folder / "portraits").is_dir() and any((folder / "portraits").iterdir())
        self._files = {file.stem: file for file in photo_files(folder / "portraits")} if has_any else {}
        table = read_table(path, having=("id",)) if (path := folder / "resting.csv").is_file() else Table.of([])
        self.looks = dict(zip(table.optional("id"), table.optional("looks"), strict=True))

    def card(self, row: dict[str, Any]) -> tuple[bytes, str] | None:
        if row["id"] not in self._files:
            return None
        image, look = read_photo(self._files[row["id"]]), self.looks.get(row["id"])
        if look is None:
            try:
                score = float(LONDON.score(photo_proportions(fit_photo(image))))
                look = look_of(score)
            except MienError:
                look = ""
        if (ratio := max(image.shape) / 256) > 1:
            image = shrunk(image, (max(round(image.shape[1] / ratio), 1), max(round(image.shape[0] / ratio), 1)))
        caption = f"{row['id']}: {row['verdict']} ({row['score']:+.2f})"
        if look in ("angry", "sad"):
            caption += f"\nlooks {look} at rest"
        return encode_image(image, "JPEG", quality=85), caption
