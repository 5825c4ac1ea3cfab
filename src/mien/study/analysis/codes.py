"""The names in FaceMap's data files."""

from mien.names import CENTRAL, PAIRED

REFERENCE = "ref"
PARTS = {f"{'m' if name in CENTRAL else 'r'}{number}": name for number, name in enumerate((*CENTRAL, *PAIRED))}
DISTORTIONS = {
    "smooth": "smoothing",
    "noise": "noise",
    "simp": "simplification",
    "jpg": "compression",
    "resample": "blur",
}
