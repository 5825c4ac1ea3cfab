"""HEIC photos, as phones save them."""

import base64

import numpy as np
import pytest

from mien.errors import InputError
from mien.face.photo_fit.photos import photo_files, read_photo
from mien.io.images import decode_image, image_size
from mien.study.server.pictures import bare_picture

# Stored as 96×64 with a red top left quarter. As on a phone held upright, both its container and its EXIF data ask
# for a quarter turn clockwise. pillow-heif wrote it; pi-heif only reads.
TURNED = base64.b64decode("""
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAAAERA
AAIAAQAAAAABxQABAAAAAAAAALcAAgAAAAACfAABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQAC
AABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAA
AAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0A
BoAAAAAUaXNwZQAAAAAAAABgAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEFgQIDBIUAAAAaaXJlZgAAAAAAAAAO
Y2RzYwACAAEAAQAAAONtZGF0AAAAsygBrwngxxk2oj//+9F9//7cx6H+tasDzJ5//qCpFfiDkf+oCBstxVXjI7mnX4nLfwWVuhQFQNGSvS91ztRFgkwA
6G10hyInRSLa9AuMHjBGeX8jgT255610+Wrdv38VNHf6xGNkc1ZNVFMv//ZQOEfbRbf/NC+PrlKNwCC8Z+j+3WYjf1Oru5kCQg6j9ZPRPhmdGGYlVJmD
KpYAQj755iVhwVmdXTr9VtqveBPay9TWhfeCAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA
""")


def assert_upright(pixels):
    assert pixels.shape[:2] == (96, 64)
    red = pixels[24::48, 16::32, :3].astype(int) @ (1, -1, -1) > 200
    np.testing.assert_array_equal(red, [[False, True], [False, False]])


@pytest.mark.parametrize("name", ["IMG_0001.HEIC", "a.heif", "renamed.jpg"])
def test_a_folder_s_photo_is_turned_once(tmp_path, name):
    (tmp_path / name).write_bytes(TURNED)
    (file,) = photo_files(tmp_path)
    assert_upright(read_photo(file))


def test_calibrated_photos_and_a_study_s_pictures_are_upright_too():
    assert image_size(TURNED) == (64, 96)
    assert_upright(decode_image(TURNED))
    assert_upright(decode_image(bare_picture(TURNED)))


@pytest.mark.parametrize("length", [30, 300, len(TURNED) - 40])
def test_a_cut_photo_is_refused(tmp_path, length):
    (tmp_path / "a.heic").write_bytes(TURNED[:length])
    with pytest.raises(InputError, match="damaged"):
        read_photo(tmp_path / "a.heic")
