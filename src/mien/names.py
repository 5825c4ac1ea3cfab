"""The 32 points of the FaceMap study, in its order. They stand apart so that tables can be read without a renderer."""

CENTRAL = ("lip_bottom", "lip_top", "nose_tip", "nose_bridge", "glabella", "forehead")
PAIRED = (
    "eyebrow_start", "inner_eye", "nose_side", "mouth_corner", "eye", "eyebrow_center", "lower_jaw",
    "outer_eye", "lower_cheek", "upper_cheek", "eyebrow_end", "upper_jaw", "jaw_joint",
)  # fmt: skip
NAMES = (*CENTRAL, *(f"{name}_{side}" for side in ("right", "left") for name in PAIRED))
