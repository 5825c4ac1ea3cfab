"""What training an autoencoder returns."""

from typing import Any

from mien.arrays import Array
from mien.io.stored import Trained
from mien.shape.autoencoder.model import ShapeModel
from mien.shape.data.meshes import Meshes
from mien.shape.data.people import People, sentence_of


class Training(Trained):
    """A dictionary of the facts that `mien shape train --json` prints, with the model and its errors.

    Attributes
    ----------
    model
        The trained autoencoder.
    meshes
        The aligned meshes, and the files that could not be read.
    errors, pca_errors
        (H,) each held-out mesh's mean distance from its reconstruction in millimetres, by the model and by the same
        number of principal components.
    history
        (1 + epochs, 2) the error in millimetres on the training meshes and on the validation meshes.
    best_epoch
        The epoch that the model is from. Epoch 0 is the state before training.
    correlations
        With attributes, the held-out `target_r` and `bias_r` along the learnt direction.
    """

    model: ShapeModel

    def __init__(
        self, model: ShapeModel, meshes: Meshes, errors: Array, pca_errors: Array, history: Array, best_epoch: int,
        correlations: dict[str, Any], people: People,
    ) -> None:  # fmt: skip
        self.meshes, self.errors, self.pca_errors = meshes, errors, pca_errors
        self.history, self.best_epoch, self.correlations = history, best_epoch, correlations
        facts = {
            "meshes": len(model.latents),
            **people.facts(),
            "vertices": len(model.mean),
            "latent": model.latents.shape[1],
            "network": "spiral+linear" if len(model.frame.readers) else "spiral",
            "epochs": len(history) - 1,
            "best_epoch": best_epoch,
            "held_out": len(errors),
            "error_mm": float(errors.mean()),
            "pca_error_mm": float(pca_errors.mean()),
            "supervised": model.supervised,
            **correlations,
            "failures": {str(file): cause for file, cause in meshes.failed.items()},
        }
        super().__init__(facts, model, model.to_bytes)

    def summary(self) -> list[str]:
        lines = [
            f"{self['meshes']:,} meshes of {self['vertices']:,} vertices, as {self['latent']} latents each.",
            f"Error on {self['held_out']:,} held out: {self['error_mm']:.3f} mm; "
            f"with principal components {self['pca_error_mm']:.3f} mm.",
            sentence_of(self),
        ]
        if not self.best_epoch and len(self.model.frame.readers):
            lines.append("No epoch did better than the start, so the model is the linear path alone.")
        if self.correlations:
            found = {"the target": self["target_r"], **self["bias_r"]}
            cells = (f"{name} {'unknown' if r is None else format(r, '.2f')}" for name, r in found.items())
            lines.append(f"Held-out correlations of the learnt direction: {', '.join(cells)}.")
        return lines
