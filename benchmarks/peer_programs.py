"""Peers that timing.py runs as programs, on a Python with `mediapipe==0.10.21` and pandas, and without mien.

Usage: peer_programs.py JOB PATH
"""

import sqlite3
import sys
from pathlib import Path


def photos(folder):
    import cv2
    import mediapipe

    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True)
    for file in folder.glob("*.jpg"):
        mesh.process(cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB))


def video(file):
    import cv2
    import mediapipe

    mesh, clip = mediapipe.solutions.face_mesh.FaceMesh(), cv2.VideoCapture(str(file))
    while (frame := clip.read()[1]) is not None:
        mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def export(file):
    import pandas

    pandas.read_sql("SELECT * FROM trials WHERE answer IS NOT NULL", sqlite3.connect(file)).to_csv("theirs.csv")


def discard(folder):
    import pandas

    pairs = pandas.read_csv(folder / "pairs.csv")
    quality = -pandas.read_csv(folder / "quality.csv", index_col="file").abs().max(axis=1)
    pairs["quality"] = pandas.concat([pairs[side].map(quality) for side in "ab"], axis=1).min(axis=1)
    wrong = pairs.sort_values("quality", ascending=False).similarity < pairs.similarity.quantile(0.05)
    print(wrong.expanding().mean().tail(len(wrong) // 5).mean())


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
