"""One sheet of skin, drawn onto any scan. Lengths are in eye distances, in the face's frame."""
