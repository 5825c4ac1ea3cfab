"""The page about a training run."""

import numpy as np

from mien.io.images import heat_colours
from mien.shape.autoencoder.result import Training
from mien.shape.display.pictures import MeshRenderer
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure


def training_report(training: Training) -> bytes:
    summary = " ".join(training.summary())
    sections = [_errors(training), _curves(training), *_examples(training)]
    if failed := [{"file": str(file), "cause": cause} for file, cause in training.meshes.failed.items()]:
        sections.append(Section("Files left out", rows=failed))
    return document("Shape autoencoder", summary, sections)


def _errors(training: Training) -> Section:
    rows = [
        {"method": name, "mean": float(each.mean()), "median": float(np.median(each)), "worst": float(each.max())}
        for name, each in (("Autoencoder", training.errors), ("Principal components", training.pca_errors))
    ]
    text = "Each held-out mesh's mean distance between a vertex and its reconstruction, in millimetres."
    return Section("Held-out error", text, rows=rows)


def _curves(training: Training) -> Section:
    figure, (axes,) = new_figure(9, 3.4)
    axes.plot(training.history, ".-", label=["training", "validation"])
    axes.axvline(training.best_epoch, color="grey", linestyle=":", label="epoch kept")
    axes.set(xlabel="Epoch", ylabel="Mean error, mm")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    text = "The validation meshes choose the epoch. They are not the held-out ones."
    if len(training.model.frame.readers):
        text += " Epoch 0 is the linear path alone, whose principal components were fitted to them too."
    return Section("Training", text, figures=[encode_figure(figure, ".png")])


def _examples(training: Training) -> list[Section]:
    model, order = training.model, np.argsort(training.errors)
    chosen = {order[-1]: "The worst", order[0]: "The best", order[len(order) // 2]: "The median"}
    rows = np.flatnonzero(model.held_out)[list(chosen)]
    given, decoded = training.meshes.points[rows], model.decode(model.latents[rows])
    distances = np.linalg.norm(decoded - given, axis=2)
    renderer = MeshRenderer(model.mean, model.triangles)
    top = max(0.01, float(f"{np.percentile(distances, 99):.2g}"))
    sections = []
    for name, row, before, after, distance in zip(chosen.values(), rows, given, decoded, distances, strict=True):
        gallery = [
            (renderer.picture(before), "Input"),
            (renderer.picture(after), "Reconstruction"),
            (
                renderer.picture(after, heat_colours(distance / top)),
                f"Error, from 0 (black) to {top:g} mm (pale yellow)",
            ),
        ]
        sections.append(Section(f"{name} held-out mesh", f"{model.ids[row]}: {distance.mean():.2f} mm.", (), gallery))
    return sections[::-1]
