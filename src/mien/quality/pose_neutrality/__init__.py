"""Pose and neutrality scores of face photos (Grimmer et al. 2023)."""
