"""Searches of folders and batches say what they leave out, and lose nothing else."""

import os
import warnings

import pytest

from mien.errors import InputError, MienError, collected_warnings
from mien.io.files import files_in, files_under
from mien.runtime import batch
from mien.runtime.batch import CRASHED, in_order


def made(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    return root / "in"


def searched(folder, endings=(".jpg",)):
    with collected_warnings() as said:
        files = files_under(folder, endings)
    return [file.relative_to(folder).as_posix() for file in files], said


def test_linked_folders_are_read_once_under_their_own_names(tmp_path):
    folder = made(tmp_path, "in/z/a.jpg", "in/.hidden/b.jpg", "far/c.jpg", "private.jpg")
    for link, target in {"in/alias": "in/z", "in/far": "far", "far/back": "in", "in/z/loop": "in/z"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert searched(folder) == (["far/c.jpg", "z/a.jpg"], [])
    assert len(files_under([folder, tmp_path / "far", folder / "alias" / "a.jpg"], (".jpg",))) == 2
    assert files_in(folder, (".jpg",), deep=False) == []
    (folder / "up").symlink_to(tmp_path)
    files, said = searched(folder)
    assert files == ["far/c.jpg", "z/a.jpg"]
    assert "up: left out" in said[0]


def test_broken_links_and_unread_formats_are_said(tmp_path):
    folder = made(tmp_path, "in/a.jpg", "in/b.CR2", "in/c.nef", "in/notes.txt", "in/head.blend")
    for name in ("drive", "gone.jpg"):
        (folder / name).symlink_to(tmp_path / "nowhere")
    files, (formats, links) = searched(folder)
    assert files == ["a.jpg", "gone.jpg"]  # which fails by name when it is read
    assert "b.CR2 and 1 more: left out, as .cr2, .nef" in formats
    assert "drive: left out" in links


def test_a_folder_that_cannot_be_read_is_said(tmp_path, monkeypatch):
    folder, scan = made(tmp_path, "in/a.jpg", "in/shut/b.jpg"), os.scandir

    def refusing(path):
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied", str(path))
        return scan(path)

    monkeypatch.setattr(os, "scandir", refusing)
    files, said = searched(folder)
    assert files == ["a.jpg"]
    assert "shut: left out, as the folder cannot be read" in said[0]
    with pytest.raises(InputError, match="shut: cannot be read"):
        files_under(folder / "shut", (".jpg",))


def fragile():
    """A function that travels by value, so that a cluster's worker need not import this file."""
    return lambda item: os._exit(1) if item == 5 else item


def crashing(item):
    return fragile()(item)


def assert_only_one_failed(outcomes):
    assert [(one.value, one.error) for one in outcomes] == [(None, CRASHED) if k == 5 else (k, "") for k in range(20)]


def test_a_crash_fails_one_item_of_its_bundle():
    assert_only_one_failed(in_order(crashing, range(20), jobs=2))


def cluster_of(**options):
    distributed = pytest.importorskip("distributed")
    warnings.simplefilter("ignore")
    return distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50, **options
    )


def test_a_crash_on_a_cluster_fails_one_item():
    with cluster_of(scheduler_kwargs={"allowed_failures": 0}) as cluster:
        assert_only_one_failed(in_order(fragile(), range(20), scheduler=cluster.scheduler_address))


def test_a_cluster_without_workers_is_waited_for_aloud_and_not_for_ever(monkeypatch, caplog):
    for name, value in {"PATIENCE": 0.2, "_POLL": 0.05, "_FEWEST_SENT": 1}.items():
        monkeypatch.setattr(batch, name, value)
    monkeypatch.setattr(batch.logging.getLogger("mien"), "handlers", [caplog.handler])
    with cluster_of(processes=False, protocol="tcp://") as cluster:
        outcomes = in_order(abs, range(999), scheduler=cluster.scheduler_address, bundle=1)
        assert next(outcomes).value == 0
        cluster.sync(cluster.workers[0].close)
        for run in (outcomes, in_order(abs, [1], scheduler=cluster.scheduler_address)):
            caplog.clear()
            with pytest.raises(MienError, match=r"no worker for 0\.2 seconds"):
                list(run)
            assert "waiting up to 0.2 seconds" in caplog.text
