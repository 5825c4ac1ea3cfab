"""The report in a real browser."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from browser import chromium
from outside import assert_valid
from PIL import Image
from splat_sets import scattered

import mien
from mien.face.landmarks.points import head_camera
from mien.optimizer.report import viewer_data
from mien.optimizer.report.page import report
from mien.render.splats import draw_splats


@pytest.fixture
def visit():
    """Opens a page. It must raise no error and ask for nothing but itself."""
    with chromium() as (context, faults):
        page = context.new_page()
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

        def visit(path, width=1280):
            page.set_viewport_size({"width": width, "height": 720})
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-drawn]")
            return page

        yield visit


def panel(page, index, action=None):
    if action:
        drawn = page.get_attribute("body", "data-drawn")
        action()
        page.wait_for_selector(f'body:not([data-drawn="{drawn}"])')
    return np.asarray(
        Image.open(io.BytesIO(page.locator("canvas").nth(index).screenshot())).convert("RGB").resize((128, 128)), float
    )


def test_the_demos_viewer_draws_turns_and_switches(cli, visit, tmp_path):
    assert cli("demo", "-o", tmp_path, "--rigged", "--triangles", "3000,1000").code == 0
    assert_valid(tmp_path / "head.glb")
    page = visit(tmp_path / "report.html")
    source, ours = panel(page, 0), panel(page, 1)
    assert (source[..., 0] > source[..., 2] + 30).mean() > 0.2  # skin
    assert 0 < np.abs(source - ours).mean() < 3
    assert np.abs(panel(page, 1, lambda: page.click("text=Wireframe")) - ours).mean() > 1
    heat = panel(page, 0, lambda: page.click("#modes >> text=Saliency"))
    assert np.abs(heat - source).mean() > 10
    first, second = page.locator("canvas").nth(1), page.locator("canvas").nth(2)
    assert np.abs(panel(page, 0, lambda: first.drag_to(second)) - heat).mean() > 3
    panel(page, 1, lambda: page.click('#levels [data-value="0"]'))
    assert "head-lod1.glb" in page.locator("#panels figcaption").nth(1).inner_text()
    assert page.locator('[data-level="0"]').is_visible()
    assert not page.locator('[data-level="1"]').is_visible()
    assert page.locator("#errors tr").count() == 3
    assert page.locator("#expressions img").count() == 9


def test_names_stay_text(cli, visit, small, small_file, tmp_path):
    name = "<img src=x onerror=alert(1)>&\"'.glb"
    mien.save(small, tmp_path / name)
    assert cli("compare", tmp_path / name, small_file, tmp_path / name, "--report", tmp_path / "r.html").code == 0
    page = visit(tmp_path / "r.html")
    assert page.inner_text("h1") == name
    assert name in page.locator("#panels figcaption").nth(1).inner_text()


def test_a_page_of_saliency_alone(cli, visit, small_file, tmp_path):
    assert cli("saliency", small_file, "-o", tmp_path / "s.npy", "--report", tmp_path / "r.html").code == 0
    assert visit(tmp_path / "r.html").locator("canvas").count() == 1


@pytest.fixture(scope="module")
def splats_beside_a_mesh(small, surface, face):
    sets = scattered(surface, 3000, size=0.03), scattered(surface, 2000, degree=1, seed=1, size=0.03)
    comparison = mien.compare(small, small, *sets, landmarks=face)
    mesh, ours, plain = comparison.entries
    return replace(comparison, entries=[mesh, replace(ours, uniform=plain)])


def test_the_viewer_draws_splats_as_the_rasteriser_does(visit, splats_beside_a_mesh, face, tmp_path):
    (tmp_path / "r.html").write_bytes(report(splats_beside_a_mesh))
    page, entry = visit(tmp_path / "r.html", width=480), splats_beside_a_mesh.entries[1]

    def assert_drawn(index, splats, yaw, pitch):
        url = page.locator("canvas").nth(index).evaluate("canvas => canvas.toDataURL()")
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"))
        camera = head_camera(*-np.degrees([yaw, pitch]), pixels=len(pixels))
        difference = np.abs(255 * draw_splats(splats.moved(face.from_world), camera).colour - pixels)
        assert difference.mean() < 0.7
        assert np.quantile(difference, 0.999) < 5

    source = panel(page, 0)
    assert_drawn(1, entry.asset, 0.35, 0)
    assert_drawn(2, entry.uniform.asset, 0.35, 0)
    for key in ("ArrowLeft", "ArrowDown"):
        turned = panel(page, 0, lambda key=key: page.locator("canvas").nth(1).press(key))
    assert_drawn(1, entry.asset, 0.2, 0.15)
    assert np.abs(turned - source).mean() > 3
    assert (turned[..., 0] > turned[..., 2] + 30).mean() > 0.2  # the mesh keeps its texture after splats were drawn
    shaded = panel(page, 1)
    for mode in ("Wireframe", "Saliency"):
        assert np.abs(panel(page, 1, lambda mode=mode: page.click(f"#modes >> text={mode}")) - shaded).mean() > 1
    assert page.locator("#errors th").all_inner_texts()[1:3] == ["Triangles", "Splats"]
    assert page.locator("#errors tr").nth(2).locator("td").all_inner_texts()[1:3] == ["–", "3,000"]
    assert "Safe below" not in page.inner_text("#errors")
    panel(page, 1, lambda: page.click('#levels [data-value="0"]'))
    assert not page.locator("canvas").nth(2).is_visible()


@pytest.mark.parametrize(("limit", "remark"), [(200_000, "fewer harmonics)"), (100_000, "fewer)")])
def test_a_page_stays_small_however_many_splats(splats_beside_a_mesh, monkeypatch, limit, remark):
    monkeypatch.setattr(viewer_data, "MAX_SPLAT_BYTES", limit)
    packer = viewer_data.Viewer(splats_beside_a_mesh.reference)
    (model,) = packer.data([[packer.add(splats_beside_a_mesh.entries[1].asset, "many")]], 0)["models"]
    assert model["caption"] == f"many: 3,000 splats (drawn with {remark}"
    assert 0.9 * limit < len(base64.b64decode(model["centres"] + model["rows"])) <= limit
