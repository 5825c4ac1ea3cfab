"""The study server, as simulated observers and its owner reach it over HTTP."""

import csv
import http.client
import io
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

import mien
from mien.errors import InputError
from mien.study.server import export, serving

GREYS = {"reference": 240, "gentle": 200, "middling": 160, "harsh": 120, "=awful<b>": 80}


def pictures(folder, greys=GREYS):
    """The lighter, the better. Their files differ in format, size and metadata."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, grey) in enumerate(greys.items()):
        (exif := Image.Exif())[270] = name
        picture = Image.new("RGB", (32 + 16 * number, 32 + 16 * number), (grey,) * 3)
        picture.save(folder / f"{name}.{'jpg' if number % 2 else 'png'}", exif=exif, comment=name)
    return folder


def videos(folder, ending, codec):
    folder.mkdir(parents=True, exist_ok=True)
    for name, grey in list(GREYS.items())[:3]:
        writer = cv2.VideoWriter(str(folder / f"{name}{ending}"), cv2.VideoWriter.fourcc(*codec), 10, (64, 48))
        for _ in range(grey // 40):
            writer.write(np.full((48, 64, 3), grey, np.uint8))
        writer.release()
    return folder


def call(url, path, key=None, body=None, **headers):
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, path, text, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        data = response.read()
    parsed = json.loads(data) if "json" in response.headers.get("content-type", "") else None
    return SimpleNamespace(status=response.status, headers=dict(response.headers), data=data, json=parsed)


class Simulated:
    """An observer who prefers the lighter picture."""

    def __init__(self, url, number):
        self.url, self.key = url, f"{number:032}"
        self.state = self.call("/api/join", {}).json

    def call(self, path, body=None, **headers):
        return call(self.url, path, self.key, body, **headers)

    def media(self):
        trial = self.state["next"][0]
        return [self.call(f"/media/{trial['ticket']}/{slot}") for slot in range(trial["slots"])]

    def greys(self):
        return [Image.open(io.BytesIO(medium.data)).getpixel((0, 0))[0] for medium in self.media()]

    def answer(self, answer, milliseconds=700):
        body = {"ticket": self.state["next"][0]["ticket"], "answer": answer, "milliseconds": milliseconds}
        reply = self.call("/api/answer", body)
        assert reply.status == 200
        self.state = reply.json

    def finish(self, judge=lambda greys: int(np.argmax(greys))):
        while self.state["next"]:
            self.answer(judge(self.greys()))


@contextmanager
def server_process(folder, *options):
    command = [sys.executable, "-m", "mien", "study", "serve", folder, "--json", *options]
    environment = os.environ | {"TMPDIR": str(folder.parent)}  # a killed server leaves its copies
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def test_pairs_are_exported_as_they_were_answered_and_give_the_scale(cli, tmp_path):
    with serving(pictures(tmp_path), port=0, trials=12, training=2) as address:
        assert call(address.url, "/api/results", address.token).json["rows"] == []
        for number in range(3):
            Simulated(address.url, number).finish()
        assert cli("study", "export", tmp_path, "-o", tmp_path / "a.csv").code == 0
        assert call(address.url, "/api/results.csv", address.token).data == (tmp_path / "a.csv").read_bytes()
        results = call(address.url, "/api/results", address.token).json
    assert [row["condition"] for row in results["rows"]] == list(GREYS)
    assert [row["answers"] for row in results["observers"]] == [12] * 3
    text, rows = (tmp_path / "a.csv").read_text(), export(tmp_path)
    assert text.startswith("observer,scene,condition_A,condition_B,is_A_selected,screen_A,side_A,side_B,milli")
    assert ",'=awful" in text and ",=awful" not in text
    assert all(row["is_A_selected"] == (GREYS[row["condition_A"]] > GREYS[row["condition_B"]]) for row in rows)
    assert Counter(row["screen_A"] for row in rows).keys() == {"left", "right"}
    assert (len(rows), len(export(tmp_path, training=True))) == (36, 6)
    assert len(mien.study.scale(tmp_path / "a.csv", bootstrap=0).rows) == 5


def test_the_screen_side_is_the_one_that_was_shown(tmp_path):
    lefts = []
    with serving(pictures(tmp_path), port=0, training=0) as address:
        Simulated(address.url, 0).finish(lambda greys: lefts.append(greys[0]) or 0)
    rows = export(tmp_path)
    assert len(rows) == 10  # as many as there are pairs
    assert lefts == [GREYS[row["condition_A" if row["screen_A"] == "left" else "condition_B"]] for row in rows]
    assert all(row["is_A_selected"] == (row["screen_A"] == "left") for row in rows)


def test_ratings_of_two_scenes(tmp_path):
    for scene in ("anna", "ben"):
        pictures(tmp_path / scene)
    with serving(tmp_path, port=0, task="rating", training=1) as address:
        for harshness in (0, 1):
            Simulated(address.url, harshness).finish(lambda greys, less=harshness: greys[0] // 40 - less)
        rows = call(address.url, "/api/results", address.token).json["rows"]
    assert [(row["condition"], row["mean"]) for row in rows] == [(n, g / 40 - 0.5) for n, g in GREYS.items()]
    rows = export(tmp_path)
    assert list(rows[0])[:4] == ["observer", "scene", "condition", "rating"]
    assert len({(row["observer"], row["scene"], row["condition"]) for row in rows}) == len(rows) == 20


def test_a_seed_repeats_the_trials_and_excluded_pairs_never_come(tmp_path):
    (table := tmp_path / "never.csv").write_text("condition_A,condition_B\nharsh,gentle\nreference,gentle\n")
    runs = []
    for run, seed in enumerate((1, 1, 2)):
        with serving(pictures(tmp_path / str(run)), port=0, trials=16, training=0, seed=seed, exclude=table) as address:
            Simulated(address.url, 0).finish()
        runs.append([(row["condition_A"], row["condition_B"]) for row in export(tmp_path / str(run))])
    assert runs[0] == runs[1] != runs[2]
    assert not {frozenset(pair) for run in runs for pair in run} & {
        frozenset(("gentle", other)) for other in ("harsh", "reference")
    }


def test_nothing_that_an_observer_gets_tells_the_condition(tmp_path):
    with serving(pictures(tmp_path), port=0, training=0, trials=4) as address:
        observer, replies = Simulated(address.url, 0), []
        while observer.state["next"]:
            replies += observer.media()
            assert not any(name in json.dumps(observer.state) for name in GREYS)
            observer.answer(0)
        assert not any(name.encode() in call(address.url, "/").data for name in list(GREYS)[1:])
    assert len({str(sorted((reply.headers | {"date": ""}).items())) for reply in replies}) == 1  # the length too
    assert len({reply.data for reply in replies}) == 5
    assert all(Image.open(io.BytesIO(reply.data)).info == {} for reply in replies)


def test_pictures_are_turned_upright(tmp_path):
    (exif := Image.Exif())[274] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (40, 20), (200, 90, 30)).save(tmp_path / "a.png", exif=exif, icc_profile=profile)
    with serving(tmp_path, port=0, task="rating") as address:
        shown = Image.open(io.BytesIO(Simulated(address.url, 0).media()[0].data))
    assert (shown.size, shown.getpixel((0, 0)), shown.info) == ((20, 40), (200, 90, 30, 255), {})


@pytest.mark.parametrize(("ending", "codec", "tag"), [(".mp4", "mp4v", b"ilst"), (".webm", "VP80", b"DURATION")])
def test_videos_lose_their_tags_and_sizes_and_come_in_ranges(tmp_path, ending, codec, tag):
    assert tag in (videos(tmp_path / "in", ending, codec) / f"gentle{ending}").read_bytes()
    with serving(tmp_path / "in", port=0) as address:
        observer = Simulated(address.url, 0)
        left, right = observer.media()
        part = observer.call(f"/media/{observer.state['next'][0]['ticket']}/0", Range="bytes=10-99")
    assert (part.status, part.data) == (206, left.data[10:100])
    assert len(left.data) == len(right.data) and tag not in left.data
    (tmp_path / f"left{ending}").write_bytes(left.data)
    capture = cv2.VideoCapture(str(tmp_path / f"left{ending}"))
    frames = [capture.read()[1] for _ in range(7)]
    assert sum(frame is not None for frame in frames) == round(frames[0].mean() / 40)


@pytest.mark.parametrize(("ending", "codec"), [(".mp4", "mp4v"), (".webm", "VP80")])
def test_a_video_that_is_cut_short_is_not_served(tmp_path, ending, codec):
    video = videos(tmp_path, ending, codec) / f"gentle{ending}"
    video.write_bytes(video.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged or cut short"), serving(tmp_path, port=0):
        pass


def test_an_answer_counts_once_in_order_and_only_from_its_observer(tmp_path):
    with serving(pictures(tmp_path), port=0, training=0) as address:
        ours, theirs = Simulated(address.url, 0), Simulated(address.url, 1)
        first, second = ({"ticket": t["ticket"], "answer": 0, "milliseconds": 5} for t in ours.state["next"])
        assert theirs.call("/api/answer", first).status == 404
        assert ours.call("/api/answer", second).status == 409
        for wrong in ({"answer": 2}, {"answer": "0"}, {"milliseconds": -1}, {"milliseconds": 2**70}, {"ticket": "'"}):
            assert ours.call("/api/answer", first | wrong).status == 422
        assert export(tmp_path) == []
        replies = [ours.call("/api/answer", first | again).json for again in ({}, {}, {"milliseconds": 9})]
        assert replies == [Simulated(address.url, 0).state] * 3
    assert [(row["observer"], row["milliseconds"]) for row in export(tmp_path)] == [(1, 5)]


def test_results_need_the_token_and_the_server_guards_itself(tmp_path):
    with serving(pictures(tmp_path), port=0, allow_hosts=["Lab.example"]) as address:
        url, observer = address.url, Simulated(address.url, 0)
        assert url.startswith("http://127.0.0.1:")
        for path in ("/api/results", "/api/results.csv"):
            assert [call(url, path, key).status for key in (None, observer.key, address.token)] == [401, 403, 200]
        names = ("localhost:80", "lab.example", "other.example")
        assert [call(url, "/", Host=name).status for name in names] == [200, 200, 400]
        assert observer.call("/api/answer", {"ticket": "0" * 5000}).status == 413
        assert "default-src 'none'" in call(url, "/").headers["content-security-policy"]
        ticket = observer.state["next"][0]["ticket"]
        paths = "/study.sqlite", "/static/store.py", "/static/..%2Ffiles.py", "/common/-1", f"/media/{ticket}/2"
        assert {call(url, path).status for path in paths} == {404}
    assert (tmp_path / "study.token").stat().st_mode & 0o777 == 0o600
    with serving(tmp_path, port=0) as again:
        assert again.token == address.token


def test_a_changed_study_is_not_mixed_with_its_answers(tmp_path):
    with serving(pictures(tmp_path), port=0, task="rating") as address:
        Simulated(address.url, 0).answer(3)  # only practice, so the task may still change
    with serving(tmp_path, port=0, trials=2, training=0) as address:
        Simulated(address.url, 0).finish()

    def refused(message, **options):
        with pytest.raises(InputError, match=message), serving(tmp_path, port=0, **options):
            pass

    refused("from pairs to rating", task="rating")
    pictures(tmp_path, {"reference": 250})
    refused("reference' was changed")
    pictures(tmp_path, GREYS | {"new": 10})
    refused("new' was added")
    (tmp_path / "new.jpg").unlink()
    with serving(tmp_path, port=0, trials=3) as address:
        Simulated(address.url, 0).finish()
    assert len(export(tmp_path)) == 3
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as store:
        store.execute("PRAGMA user_version = 2")
    refused("has format 2")


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, ["--task", "vote"], "no task 'vote'"),
        ({}, ["--trials", 0], "--trials must be"),
        ({}, ["--port", 70000], "--port from"),
        ({"cut.png": "x"}, [], "cut.png: the image is damaged"),
        ({"clip.mp4": "x"}, [], "mixes pictures"),
        ({"b/x.mp4": "x"}, [], "x.mp4: is not an MP4"),
        ({"Reference.bmp": "x"}, [], "more than one file named reference"),
        ({"study.sqlite": "x" * 200}, [], "study.sqlite: is damaged"),
        ({"x.csv": "condition_A,condition_B\nharsh,mild"}, ["--exclude", "x.csv"], "x.csv: line 2: no scene has"),
        (
            {"x.csv": "condition_A,condition_B\n" + "".join(f"harsh,{name}\n" for name in GREYS)},
            ["--exclude", "x.csv"],
            "cut some conditions off",
        ),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, monkeypatch, files, options, message):
    monkeypatch.chdir(pictures(tmp_path))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = cli("study", "serve", tmp_path, "--port", 0, *options)
    assert (result.code, len(result.errors)) == (1, 1)
    assert message in result.errors[0]


def test_an_empty_folder_a_busy_port_and_nothing_to_export(cli, tmp_path):
    assert "holds no pictures" in cli("study", "serve", tmp_path, "--port", 0).errors[0]
    assert "has no study.sqlite" in cli("study", "export", tmp_path, "-o", tmp_path / "a.csv").errors[0]
    assert list(tmp_path.iterdir()) == []
    with serving(pictures(tmp_path), port=0) as address:
        assert "another --port" in cli("study", "serve", tmp_path, "--port", urlsplit(address.url).port).errors[-1]


def test_fifty_simulated_observers_lose_no_answer_when_the_server_is_killed(tmp_path):
    trials, acknowledged, midway, deadline = 8, [], threading.Event(), time.monotonic() + 300

    class Patient(Simulated):
        def call(self, *arguments):
            while time.monotonic() < deadline:
                try:
                    return super().call(*arguments)
                except (OSError, http.client.HTTPException):
                    time.sleep(0.2)

    def sit(number):
        observer = Patient(url, number)
        for trial in range(trials):
            observer.answer(trial % 2, milliseconds=100 * number + trial)
            acknowledged.append((observer.state["observer"], 100 * number + trial))
            if len(acknowledged) >= 25 * trials:
                midway.set()
        assert observer.state["next"] == []

    def stored():
        return [(row["observer"], row["milliseconds"]) for row in export(tmp_path)]

    options = "--trials", trials, "--training", 0
    with ThreadPoolExecutor(50) as pool, server_process(pictures(tmp_path), "--port", 0, *options) as (process, url):
        sittings = [pool.submit(sit, number) for number in range(50)]
        assert midway.wait(200)
        process.kill()
        process.wait()
        assert set(acknowledged) <= set(stored())
        assert len(stored()) < 50 * trials
        with server_process(tmp_path, "--port", urlsplit(url).port, *options) as (process, _):
            for sitting in sittings:
                sitting.result()
            process.terminate()
            assert process.wait() == 0
    assert sorted(stored()) == sorted(acknowledged)
    assert Counter(observer for observer, _ in stored()) == dict.fromkeys(range(1, 51), trials)
    export(tmp_path, tmp_path / "a.csv")
    assert len(list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))) == 50 * trials
