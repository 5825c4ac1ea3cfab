"""How well `--recogniser contrast` tells people apart: `python benchmarks/contrast.py [london] [pointing] [renders]`.

A probe is right if the most similar photo of the gallery, which has one of each person, is its own
person's. A probe in which no face is found is wrong. Every change is made before the face is looked for.
"""

import sys

import cv2
import numpy as np
from common import DATA, table
from evaluation import read

from mien.errors import NoFaceError
from mien.face.measures.contrast import contrast_features
from mien.face.photo_fit.photos import face_in, read_photo
from mien.face.synthesis.portraits import Studio, as_photographed, random_expression, random_setting, sitter
from mien.quality.recognition.recognisers import contrast, embed

MOUTH = [0, 17, 57, 287, 2, 200]  # the lips, and the skin around them from under the nose to the chin
MASK = [195, 123, 352, 132, 361, 172, 397, 149, 378, 152]  # as a surgical mask lies
EYES = [70, 300, 105, 334, 117, 346]  # with the brows


def pixels(face):
    """The yardstick: grey values of the inner face, less their mean."""
    grey = face[20:108, 20:92].mean(axis=2)
    return grey - grey.mean()


def covered(image, landmarks, *, box=True):
    outline = face_in(image).points[landmarks, :2].round().astype(np.int32)
    if box:
        return cv2.rectangle(image.copy(), cv2.boundingRect(outline), (128, 128, 128), cv2.FILLED)
    return cv2.fillConvexPoly(image.copy(), cv2.convexHull(outline), (150, 190, 220))


def dimmed(image):
    """Darker, with another tone curve, and falling to a fifth across the face."""
    x = face_in(image).points[:, 0]
    gain = np.interp(np.arange(image.shape[1]), (x.min(), x.max()), (1, 0.2))
    return (255 * (image / 255) ** 1.5 * gain[:, None]).round().astype(np.uint8)


def described(photos):
    """(person, a vector for each recogniser) of each photo with a face."""
    for person, image in photos:
        try:
            face = face_in(image)
        except NoFaceError:
            continue
        yield person, [embed(recogniser, face.image, face.points) for recogniser in (contrast, pixels)]


def rank_one(gallery, probes):
    """Prints a row for each named list of (person, image)."""
    people, known = zip(*described(gallery), strict=True)
    row = table(f"Probes, among {len(people)} people", "Count", "No face", "Contrast", "Grey values")
    for name, photos in probes:
        found = list(described(photos))
        right = [
            sum(people[np.argmax([own[at] @ vectors[at] for own in known])] == person for person, vectors in found)
            for at in range(2)
        ]
        row(name, len(photos), len(photos) - len(found), *(f"{count / len(photos):.0%}" for count in right))


def london():
    """Against neutral, frontal photos."""
    labels = read(DATA / "london" / "labels.csv")

    def photos(expression, view="front"):
        chosen = (label for label in labels if (label["expression"], label["view"]) == (expression, view))
        return [(label["identity"], read_photo(DATA / "london" / label["file"])) for label in chosen]

    gallery, smiles = photos("neutral"), photos("smiling")
    changes = {
        "smiling": lambda image: image,
        "smiling, mouth covered": lambda image: covered(image, MOUTH),
        "smiling, nose to chin covered": lambda image: covered(image, MASK, box=False),
        "smiling, eyes covered": lambda image: covered(image, EYES),
        "smiling, shaded from one side": dimmed,
    }
    probes = [(name, [(person, change(image)) for person, image in smiles]) for name, change in changes.items()]
    rank_one(gallery, [*probes, ("neutral, three-quarter view", photos("neutral", "left_3quarter"))])
    held = [contrast_features(image, face_in(image).points) > 0 for _, image in gallery]
    print(f"\nSinha's relations that hold on the neutral photos: {np.mean(held):.1%}")


def pointing():
    """The frontal photo of one sitting, against the other sitting within 30° of pan and 15° of tilt."""
    gallery, probes = [], []
    for label in read(DATA / "pointing04" / "labels.csv"):
        pan, tilt = abs(int(label["pan_deg"])), abs(int(label["tilt_deg"]))
        photo = label["identity"], DATA / "pointing04" / label["file"]
        gallery += [photo] * (label["series"] == "2" and pan == tilt == 0)
        probes += [photo] * (label["series"] == "1" and pan <= 30 and tilt <= 15)
    rank_one(gallery, [("another sitting, turned up to 30°", probes)])


def renders(people=60):
    """Each picture has its own light and camera. The people share one painted skin but for its colours."""
    studio, random = Studio(), np.random.default_rng(1)

    def photo(person, expression=None):
        image = studio.photograph(studio.scene(sitter(1000 + person), expression), random_setting(random))
        return person, as_photographed(image, random)

    probes = [photo(person, random_expression(random, studio.model.expression.names)) for person in range(people)]
    rank_one(map(photo, range(people)), [("any light and expression", probes)])


if __name__ == "__main__":
    for part in (london, pointing, renders):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
