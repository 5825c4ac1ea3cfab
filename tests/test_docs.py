import re

from outside import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_library_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text("utf-8"), re.S)
    exec(example, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "blur.png",
        "head.spz",
        "light.glb",
        "small.glb",
        "smiling.glb",
    ]


def test_links_lead_somewhere():
    links = [
        page.parent / link for page in PAGES for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
