"""A study in a real browser, with a simulated observer at the keys."""

import base64
import io
import re
import time
from collections import Counter
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import chromium
from PIL import Image
from splat_sets import scattered
from test_serve import GREYS, Simulated, call, pictures, server_process, videos

import mien
from mien.asset import flatten
from mien.face.landmarks.points import head_camera
from mien.render import Scene
from mien.render.splats import draw_splats
from mien.study.server import export, serving
from mien.study.stimuli import open_stimuli

GREY_OF = """image => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, 1, 1).data[0];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        opened[0].set_default_timeout(90_000)
        yield opened


@pytest.fixture
def visit(browser):
    context, faults = browser

    def visit(url, width=720):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 540})
        page.goto(url)
        return page

    yield visit
    for page in context.pages:
        page.close()
    assert [fault for fault in faults if not re.search("ERR_CONNECTION|ERR_EMPTY|status of 401", str(fault))] == []
    faults.clear()


def pass_screen(page, screen):
    page.wait_for_selector(f'body[data-screen="{screen}"]', state="attached")
    page.keyboard.press("Enter")


def at_trial(page, number):
    page.wait_for_selector(f'body[data-trial="{number}"]', state="attached")


def choose_lighter(page, number):
    at_trial(page, number)
    left, right = (page.locator(f"#slot{slot} img").evaluate(GREY_OF) for slot in (0, 1))
    page.keyboard.press("ArrowLeft" if left > right else "ArrowRight")


def drawn(page):
    """The yaw, and the pixels of each canvas from left to right, in one frame."""
    script = "all => [Number(document.body.dataset.yaw), all.map(canvas => canvas.toDataURL())]"
    yaw, urls = page.locator("#trial canvas").evaluate_all(script)
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls)
    return yaw, [np.asarray(Image.open(file).convert("RGB"), float) for file in files]


def test_from_the_first_screen_to_the_jod_table(visit, tmp_path):
    text = "Pick the <b>lighter</b>.\n\nThanks!"
    with serving(pictures(tmp_path), port=0, trials=12, training=2, instructions=text) as address:
        page = visit(address.url)
        page.wait_for_selector("#welcome")
        assert page.locator("#welcome p").all_inner_texts() == text.split("\n\n")
        page.click("text=Start")
        for number in range(14):
            if screen := {2: "ready", 8: "break"}.get(number):
                pass_screen(page, screen)
            if number == 4:
                at_trial(page, number)
                page.wait_for_timeout(1100)
                assert page.inner_text("#count") == "3 of 12"
                page.wait_for_selector('#timer:not(:text-is("0:00"))')
                assert not any(name in page.content() for name in list(GREYS)[1:])
            choose_lighter(page, number)
        page.click("#thanks >> text=next observer")
        page.wait_for_selector("#welcome")
        page.goto(address.url + "results")
        page.wait_for_selector("text=Only the owner")
        page.goto(address.results)
        page.wait_for_selector("#scores td")
        table = [row.split("\t") for row in page.locator("#scores tr").all_inner_texts()]
        with page.expect_download() as download:
            page.click("#download")
        assert len(download.value.path().read_text().splitlines()) == 13
    assert table[0] == ["condition", "jod", "jod low", "jod high"]
    jods = {row[0]: float(row[1]) for row in table[1:]}
    assert jods["reference"] > jods["middling"] > jods["=awful<b>"]
    rows = export(tmp_path)
    assert all(row["is_A_selected"] == (GREYS[row["condition_A"]] > GREYS[row["condition_B"]]) for row in rows)
    assert rows[2]["milliseconds"] >= 1100


def test_a_reload_two_tabs_and_a_restart_lose_and_double_nothing(visit, tmp_path):
    options = "--trials", 3, "--training", 0
    with server_process(pictures(tmp_path), "--port", 0, *options) as (_, url):
        page = visit(url)
        pass_screen(page, "welcome")
        choose_lighter(page, 0)
        at_trial(page, 1)
        page.reload()
        other = visit(url)
        for tab in (page, other):
            pass_screen(tab, "resume")
            at_trial(tab, 1)
        for tab, key in ((page, "ArrowLeft"), (other, "ArrowRight")):
            tab.keyboard.press(key)
            at_trial(tab, 2)
    choose_lighter(page, 2)
    page.wait_for_selector("#offline")
    assert len(export(tmp_path)) == 2
    with serving(tmp_path, port=urlsplit(url).port, trials=3, training=0):
        page.wait_for_selector("#thanks")
    rows = export(tmp_path)
    assert [row["observer"] for row in rows] == [1, 1, 1]
    assert rows[1]["is_A_selected"] == (rows[1]["screen_A"] == "left")


def test_videos_play_and_are_rated_by_key_and_button(visit, tmp_path):
    with serving(videos(tmp_path, ".webm", "VP80"), port=0, task="rating", training=0) as address:
        page, held = visit(address.url), []
        page.route("**/media/**", lambda route: held.append(route), times=1)
        pass_screen(page, "welcome")
        while not held:
            page.wait_for_timeout(500)
        page.keyboard.press("5")  # too early: there is nothing to see, and no time counts
        released = time.monotonic()
        held[0].continue_()
        at_trial(page, 0)
        ended = "video => new Promise(resolve => video.addEventListener('ended', () => resolve(video.videoWidth)))"
        assert [page.locator(f"#{place} video").evaluate(ended) for place in ("reference", "slot0")] == [64, 64]
        page.keyboard.press("0")
        at_trial(page, 1)
        assert export(tmp_path)[0]["milliseconds"] <= 1000 * (time.monotonic() - released)
        page.keyboard.press("3")
        at_trial(page, 2)
        page.click('#ratings [value="7"]')
        page.wait_for_selector("#thanks")
        page.goto(address.results)
        page.wait_for_selector("#scores td")
        assert page.locator("#scores td:nth-child(2)").all_inner_texts() == ["10.00", "7.00", "3.00"]


def test_meshes_and_splats_turn_together_and_look_as_rendered(visit, small, surface, tmp_path):
    green = io.BytesIO()
    Image.new("RGB", (512, 512), (40, 160, 60)).save(green, "PNG")
    mien.save(small, tmp_path / "reference.glb")
    mien.save(replace(small, images=(green.getvalue(),)), tmp_path / "green.obj")  # its texture is no condition
    mien.save(scattered(surface, 1500, size=0.03), tmp_path / "splats.ply")
    (never := tmp_path / "never.csv").write_text("condition_A,condition_B\nreference,splats")
    from_world = mien.landmarks(tmp_path / "reference.glb").from_world
    with serving(tmp_path, port=0, training=0, exclude=never) as address:
        page, frames = visit(address.url, width=480), []
        pass_screen(page, "welcome")
        at_trial(page, 0)
        for key, limit in (("a", -60), ("d", 60)):
            turn = "key => { for (let i = 0; i < 30; i++) dispatchEvent(new KeyboardEvent('keydown', { key })); }"
            settle = "await nextFrame(); await nextFrame(); return Number(document.body.dataset.yaw)"
            assert page.evaluate(f"async key => {{ ({turn})(key); {settle} }}", key) == pytest.approx(limit, abs=8)
        page.wait_for_selector('body[data-yaw^="4"]', state="attached")  # it drifts back
        for number in range(2):
            at_trial(page, number)
            frames.append(drawn(page))
            page.keyboard.press("ArrowLeft")
        page.wait_for_selector("#thanks")

    def rendered(name, camera):
        if name == "splats":
            return draw_splats(mien.load_splats(tmp_path / "splats.ply").moved(from_world), camera).colour
        (path,) = (path for path in tmp_path.glob(f"{name}.*") if path.suffix in (".glb", ".obj"))
        return Scene(flatten(mien.load(path)).moved(from_world)).render(camera).colour

    for (yaw, panels), row in zip(frames, export(tmp_path), strict=True):
        names = [row["condition_A"], "reference", row["condition_B"]][:: 1 if row["screen_A"] == "left" else -1]
        for name, pixels in zip(names, panels, strict=True):
            assert np.abs(255 * rendered(name, head_camera(-yaw, pixels=len(pixels))) - pixels).mean() < 1.5


def test_splats_without_a_mesh_are_shown_whole(visit, surface, tmp_path):
    mien.save(scattered(surface, 500, size=0.03).moved(np.diag([40.0, 40, 40, 1])), tmp_path / "cloud.ply")
    with serving(tmp_path, port=0, task="rating", training=0) as address:
        page = visit(address.url, width=240)
        pass_screen(page, "welcome")
        at_trial(page, 0)
        (pixels,) = drawn(page)[1]
    assert 0.1 < (np.abs(pixels - 39).max(axis=2) > 8).mean() < 0.8


def test_facemaps_study_on_a_folder_from_distort(visit, small_file, tmp_path):
    mien.study.distort(small_file, tmp_path)
    stimuli = open_stimuli(tmp_path)
    with serving(tmp_path, port=0, training=1) as address:
        page = visit(address.url, width=900)
        pass_screen(page, "welcome")
        at_trial(page, 0)
        left, reference, right = drawn(page)[1]
        page.keyboard.press("ArrowLeft")
        page.wait_for_selector("#ready")
        observer = Simulated(address.url, 0)
        assert len({len(medium.data) for medium in observer.media()}) == 1
        turns = set()
        while observer.state["next"]:
            turns.add(observer.state["next"][0]["turn"])
            observer.answer(0)
        assert len(call(address.url, "/api/results", address.token).json["rows"]) == 191
    practice = export(tmp_path, training=True)[0]
    plain, distorted = (
        (left, right) if (practice["part_A"] == "ref") == (practice["screen_A"] == "left") else (right, left)
    )
    assert (plain == reference).all()
    assert (distorted != reference).any(axis=2).mean() < 0.05
    rows = export(tmp_path)
    assert ",".join(rows[0]).startswith(
        "observer,scene,part_A,part_B,distortion_A,distortion_B,level_A,level_B,is_A_selected,screen_A,side_A,side_B"
    )
    shown = [[(row[f"part_{x}"], row[f"distortion_{x}"], row[f"level_{x}"]) for x in "AB"] for row in rows]
    assert (len(rows), turns, rows[0]["scene"]) == (250, {-1, 1}, stimuli.name)
    assert len({condition for pair in shown[:194] for condition in pair}) == 195
    assert {c for pair in shown for c in pair if c[0] == "ref"} == {("ref", "ref", level) for level in range(5)}
    assert not any(a[0] == b[0] == "ref" for a, b in shown)
    sides = Counter(row[f"side_{x}"] for row in rows for x in "AB" if re.fullmatch(r"r\d+", row[f"part_{x}"]))
    assert sides.keys() == {"left", "right"} and min(sides.values()) > 0.4 * sides.total()
