"""The rating server, as raters and its owner reach it over HTTP and in a real browser."""

import csv
import io
import re
import secrets
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import chromium
from PIL import Image
from test_serve import call

from mien.curate.server import export, serving
from mien.errors import InputError, MienError


def heads(folder, count, features=True):
    """Head hN has a portrait of grey 2N, and N as its first feature."""
    (folder / "portraits").mkdir(exist_ok=True)
    for n in range(count):
        Image.new("L", (16, 16), 2 * n).save(folder / "portraits" / f"h{n}.{'jpg' if n % 2 else 'png'}", quality=100)
    if features:
        noise = np.random.default_rng(0).normal(size=count)
        (folder / "heads.csv").write_text("id,a,b\n" + "".join(f"h{n},{n},{noise[n]}\n" for n in range(count)))
    return folder


class Rater:
    """Accepts the heads from h50 up."""

    def __init__(self, url, name):
        self.url, self.key = url, secrets.token_hex(24)
        self.post("join", name=name)

    def post(self, what, **body):
        self.state = call(self.url, f"/api/{what}", self.key, body).json
        return self.state

    def rate(self, count):
        seen = []
        for _ in range(count):
            ticket = self.state["next"][0]
            seen.append(Image.open(io.BytesIO(call(self.url, f"/media/{ticket}/0").data)).getpixel((0, 0)) // 2)
            self.post("answer", ticket=ticket, answer=int(seen[-1] >= 50), milliseconds=5)
        return seen


def test_the_expert_gets_telling_heads_and_the_others_follow(tmp_path):
    with serving(heads(tmp_path, 100), port=0, expert="Ada") as address:
        experts = Rater(address.url, " ADA ").rate(36)
        bens, cys = Rater(address.url, "Ben").rate(42), Rater(address.url, "Cy").rate(42)
        rows = export(tmp_path)
    assert [(r["rater"], r["id"], r["accept"]) for r in rows[:36]] == [("Ada", f"h{n}", n >= 50) for n in experts]
    chosen = [row["chosen"] for row in rows[:36]]
    assert chosen == ["random" if n <= 20 or n % 3 == 0 else "model" for n in range(1, 37)]
    distance, picked = abs(np.array(experts) - 49.5), np.array(chosen) == "model"
    assert distance[picked].mean() < 0.7 * distance[~picked].mean()
    assert len(set(experts)) == 36 and set(bens[:36]) == set(cys[:36]) == set(experts)
    assert not set(bens[36:]) & set(cys[36:])


def test_repeated_and_late_requests_change_nothing_across_a_restart(tmp_path):
    with serving(heads(tmp_path, 8), port=0) as address:
        ann = Rater(address.url, "Ann")
        seen = ann.rate(3)
        old = ann.state["last"]["ticket"]
        Rater(address.url, "Bob").post("undo", ticket=old)
        assert ann.post("answer", ticket=old, answer=1, milliseconds=1)["last"] == {"ticket": old, "answer": 0}
        assert [ann.post("undo", ticket=old)["done"] for _ in range(2)] == [2, 2]
        assert ann.post("answer", ticket=old, answer=1, milliseconds=1)["done"] == 2
    with serving(heads(tmp_path, 10), port=0) as address:
        ann.url = address.url
        assert ann.rate(1) == seen[2:]
        assert ann.post("undo", ticket=old)["done"] == 3
        back = Rater(address.url, "ann")
        assert sorted(seen + back.rate(7)) == list(range(10)) and back.state["next"] == []
    assert [row["rater"] for row in export(tmp_path)] == ["Ann"] * 10


def test_pictures_alone_come_in_a_fixed_order_without_the_broken_one(tmp_path):
    orders = []
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        (heads(folder, 24, features=False) / "portraits" / "broken.png").write_bytes(b"not a picture")
        with serving(folder, port=0) as address:
            orders.append((rater := Rater(address.url, "expert")).rate(24))
        assert rater.state["next"] == [] and {row["chosen"] for row in export(folder)} == {"random"}
    assert orders[0] == orders[1] != sorted(orders[0]) == list(range(24))


def test_guards_and_names_in_the_table(tmp_path):
    with serving(heads(tmp_path, 4), port=0) as (url, token):
        assert urlsplit(url).hostname == "127.0.0.1" and call(url, "/", Host="other.example").status == 400
        (rater := Rater(url, "=1+1,'\"")).rate(2)
        for name in (" ", "x" * 61, "a\0"):
            assert call(url, "/api/join", "k" * 32, {"name": name}).status == 422
        body = {"ticket": rater.state["next"][0], "answer": 2, "milliseconds": 1}
        assert call(url, "/api/answer", rater.key, body).status == 422
        assert call(url, "/api/answer", "k" * 32, body | {"answer": 1}).status == 401
        assert [call(url, "/api/results.csv", key).status for key in (None, rater.key)] == [401, 403]
        export(tmp_path, tmp_path / "out.csv")
        assert call(url, "/api/results.csv", token).data == (tmp_path / "out.csv").read_bytes()
    header, first, _ = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["rater", "id", "accept", "chosen"] and first[::2] == ["'=1+1,'\"", "0"]
    with pytest.raises(MienError):
        export(tmp_path, tmp_path / "heads.csv")


def test_rated_heads_may_not_change_and_others_may(tmp_path):
    with pytest.raises(InputError, match="has no portraits"), serving(tmp_path, port=0):
        pass
    with pytest.raises(InputError, match="collect ratings"):
        export(tmp_path)
    with serving(heads(tmp_path, 4), port=0) as address:
        [rated] = Rater(address.url, "Ann").rate(1)
    next(tmp_path.glob(f"portraits/h{(rated + 1) % 4}.*")).unlink()
    with serving(tmp_path, port=0) as address:
        assert set(Rater(address.url, "Ann").rate(2)) == {(rated + 2) % 4, (rated + 3) % 4}
    Image.new("L", (16, 16), 255).save(next(tmp_path.glob(f"portraits/h{rated}.*")))
    with pytest.raises(InputError, match=f"'h{rated}', which was changed"), serving(tmp_path, port=0):
        pass
    assert len(export(tmp_path)) == 3


def test_the_page_by_keyboard_with_a_lost_reply_to_an_undo(tmp_path):
    name = "<b>Zoë</b>"
    with serving(heads(tmp_path, 4), port=0, expert=name) as address, chromium() as (context, faults):
        page = context.new_page()

        def press(key, then):
            page.keyboard.press(key)
            page.wait_for_selector(f"body[data-{then}]", state="attached")

        page.goto(address.url)
        assert page.inner_text("#expert") == name
        page.keyboard.press("Enter")
        page.wait_for_selector("#problem:has-text('A name must')")
        page.keyboard.type(name)
        press("Enter", "trial='0'")
        assert page.evaluate("Promise.all(pictures.values()).then(all => all.map(i => i.naturalWidth))") == [16] * 3
        press("ArrowRight", "trial='1'")
        press("a", "trial='2'")
        page.route("**/api/undo", lambda route: (route.fetch(), route.abort()), times=1)
        press("Backspace", "trial='1'")
        press("ArrowLeft", "trial='2'")
        assert f"{name} (the expert) · 2 rated" in page.inner_text("#trial footer")
        page.click("#trial .another")
        page.fill("#name:visible", name)
        press("Enter", "screen='resume'")
        press("Enter", "trial='2'")
        press("r", "trial='3'")
        press("r", "screen='thanks'")
        press("u", "trial='3'")
        press("a", "screen='thanks'")
        page.goto(address.results)
        page.wait_for_selector("#scores td")
        assert page.locator("#scores td").all_inner_texts()[:2] == [name, "0.50"]
        assert page.inner_text("#summary") == "Ratings: 4. Raters: 1, of whom 1 finished all 4 heads."
        assert not re.search("observer|trial|answer", page.inner_text("body"), re.I)
        faults[:] = [fault for fault in faults if not re.search("ERR_FAILED|status of 422", str(fault))]
    assert [(row["rater"], row["accept"]) for row in export(tmp_path)] == [(name, n) for n in (1, 0, 0, 1)]
