import io
import os
import struct
import threading
import time
import tracemalloc

import numpy as np
import pytest
from clips import write_clip

from mien.errors import InputError
from mien.io.video import Video
from mien.io.video import frames as video
from mien.io.video.containers import element_at

COUNT = 60
KINDS = ["mp4", "mov", "mkv", "webm", "avi", "ts"]


def picture(index):
    """Noise, so that every frame has its weight in the file; a red corner; and a patch that tells the index."""
    image = np.random.default_rng(index).integers(0, 256, (48, 64, 3), np.uint8)
    image[:16, :16], image[32:, 48:] = (255, 0, 0), 4 * index
    return image


def told(frame):
    return round(frame.image[36:44, 52:60].mean() / 4)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return {kind: write_clip(folder / f"clip.{kind}", map(picture, range(COUNT)), 25).read_bytes() for kind in KINDS}


@pytest.fixture
def opened(tmp_path):
    def opened(data, name="clip"):
        (tmp_path / name).write_bytes(data)
        return Video(tmp_path / name)

    return opened


def until_error(clip):
    frames = []
    with pytest.raises(InputError) as caught:
        frames.extend(clip.frames())
    assert str(caught.value).startswith(str(clip.path))
    assert f"ended at frame {len(frames)}," in str(caught.value)
    return frames, str(caught.value)


def patched(data, after, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, data.index(after) + len(after) + offset, *values)
    return data


@pytest.mark.parametrize("kind", KINDS)
def test_frames_come_in_order_with_their_times_and_colours(clips, opened, kind):
    clip = opened(clips[kind])
    frames = list(clip.frames())
    assert (clip.rate, clip.count) == (25, COUNT)
    assert [frame.index for frame in frames] == list(range(COUNT))
    assert np.allclose([told(frame) for frame in frames], range(COUNT), atol=2)
    assert np.allclose([frame.seconds for frame in frames], np.arange(COUNT) / 25)
    assert frames[0].image.shape == (48, 64, 3)
    assert np.allclose(frames[0].image[4:12, 4:12].mean(axis=(0, 1)), (255, 0, 0), atol=20)
    assert np.array_equal(next(clip.frames()).image, frames[0].image)


@pytest.mark.parametrize(("quarters", "cos", "sin"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_a_phones_rotation_is_applied(clips, opened, quarters, cos, sin):
    matrix = np.array([cos, sin, 0, -sin, cos]) << 16
    turned = next(opened(patched(clips["mov"], b"tkhd", 40, ">5i", *matrix)).frames())
    assert np.array_equal(turned.image, np.rot90(next(opened(clips["mov"]).frames()).image, -quarters))


@pytest.mark.parametrize(("header", "offset"), [(b"tkhd", 40), (b"mvhd", 36)])
@pytest.mark.parametrize("matrix", [(-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0)])
def test_a_mirroring_display_matrix_is_applied(clips, opened, header, offset, matrix):
    a, b, c, d = matrix
    shown = next(opened(patched(clips["mov"], header, offset, ">5i", *np.array([a, b, 0, c, d]) << 16)).frames()).image
    y, x = np.indices((48, 64))
    across, down = a * x + c * y, b * x + d * y
    assert np.array_equal(shown[down - down.min(), across - across.min()], next(opened(clips["mov"]).frames()).image)


@pytest.mark.parametrize("roll", [0, 90, 180, -90])
def test_matroskas_mirroring_projection_is_applied(clips, opened, roll):
    data = clips["mkv"]
    pose = b"\x76\x70\x8e" + struct.pack(">3sf3sf", b"\x76\x73\x84", 180, b"\x76\x75\x84", roll)
    track = b"\xd7\x81\1\x83\x81\1\x86\x8fV_MPEG4/ISO/ASP\xe0\x97\xb0\x81\x40\xba\x81\x30" + pose
    start = data.rindex(b"\x16\x54\xae\x6b", 0, 1000)
    tracks = element_at(io.BytesIO(data), start)
    at = data.index(b"\x63\xa2", start, tracks.end)  # the codec's own header
    track += data[at : element_at(io.BytesIO(data), at).end]
    entry = b"\xae" + (0x4000 | len(track)).to_bytes(2) + track
    spare = tracks.end - tracks.body - len(entry) - 2
    data = data[: tracks.body] + entry + bytes([0xEC, 0x80 | spare]) + bytes(spare) + data[tracks.end :]
    plain = next(opened(clips["mkv"]).frames()).image
    assert np.array_equal(next(opened(data).frames()).image, np.rot90(plain[:, ::-1], roll // 90))


def test_oblong_pixels_are_made_square(clips, opened):
    assert next(opened(patched(clips["mov"], b"tkhd", 76, ">I", 96 << 16)).frames()).image.shape == (48, 96, 3)


@pytest.mark.parametrize("kind", ["mkv", "webm", "avi", "ts"])
@pytest.mark.parametrize("filling", [b"", b"\0"])
def test_a_cut_file_gives_its_frames_and_then_says_where_it_ended(clips, opened, capfd, kind, filling):
    data = clips[kind]
    kept = len(data) * 2 // 3 | 1
    frames, _ = until_error(opened(data[:kept] + filling * (len(data) - kept)))
    assert COUNT / 10 < len(frames) < COUNT
    assert np.allclose([told(frame) for frame in frames[:-1]], range(len(frames) - 1), atol=2)
    assert capfd.readouterr() == ("", "")


def test_frames_after_damage_are_kept(clips, opened, capfd):
    data, middle = bytearray(clips["mp4"]), len(clips["mp4"]) // 2
    data[middle : middle + middle // 4] = bytes(middle // 4)
    frames, message = until_error(opened(data))
    assert COUNT / 2 < len(frames) < COUNT
    assert frames[-1].seconds == pytest.approx((COUNT - 1) / 25)
    assert "damaged at frame" in message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["mkv", "avi", "ts"])
def test_a_hole_that_the_decoder_steps_over_is_told(clips, opened, kind):
    data, fifth = bytearray(clips[kind]), len(clips[kind]) // 5
    data[3 * fifth : 4 * fifth] = bytes(fifth)
    assert COUNT / 3 < len(until_error(opened(data))[0]) < COUNT


def test_an_mp4_whose_last_frames_are_blank_is_damaged(clips, opened):
    data = bytearray(clips["mp4"])
    end = data.rindex(b"moov") - 4
    data[end // 2 : end] = bytes(end - end // 2)
    assert 0 < len(until_error(opened(data))[0]) < COUNT


def test_an_mp4_without_its_index_is_refused_quietly(clips, opened, capfd):
    with pytest.raises(InputError, match="damaged before frame 0"):
        opened(clips["mp4"][: len(clips["mp4"]) // 2])
    assert capfd.readouterr() == ("", "")


def test_a_whole_file_with_a_wrong_count_is_no_error(clips, opened):
    for data, shown in [
        (patched(clips["mp4"], b"elst", 8, ">I", 1000), 25),  # an edit list that shows one second
        (patched(clips["webm"], b"\x44\x89\x88", 0, ">d", 9000), COUNT),  # as when the sound goes on
    ]:
        clip = opened(data)
        assert len(list(clip.frames())) == shown < clip.count


@pytest.mark.parametrize("kind", ["mp4", "mkv", "avi"])
def test_data_after_the_video_is_no_error(clips, opened, kind):
    assert len(list(opened(clips[kind] + b"a camera's own notes").frames())) == COUNT


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile other.mp4\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.mp4\n"]
)
def test_lists_of_other_files_are_refused(clips, opened, text):
    opened(clips["mp4"], "other.mp4")
    with pytest.raises(InputError, match="is not an MP4"):
        opened(text.encode(), "list.mp4")


@pytest.mark.parametrize("name", ["frame%d.png", "concat:other.mp4", "é 顔.m3u8"])
def test_a_name_is_only_a_name(clips, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(clips["avi"])
    assert len(list(Video(name).frames())) == COUNT
    assert "OPENCV_FFMPEG_CAPTURE_OPTIONS" not in os.environ


def test_what_is_no_video_is_refused(clips, opened, tmp_path, monkeypatch):
    url = f"file://{opened(clips['mp4']).path}"
    for given, cause in [(tmp_path, "is a folder"), (tmp_path / "none.mp4", "no such file"), (url, "no such file")]:
        with pytest.raises(InputError, match=cause):
            Video(given)
    with pytest.raises(InputError, match="is empty"):
        opened(b"")
    monkeypatch.setattr(video, "MAX_SIDE", 63)
    with pytest.raises(InputError, match="over the limit of 63 pixels"):
        opened(clips["mp4"])


def test_decoding_stays_a_few_frames_ahead_and_stops_with_the_consumer(clips, opened, monkeypatch):
    readers, next_image = [], video._next_image
    monkeypatch.setattr(video, "_next_image", lambda *a: readers.append(threading.current_thread()) or next_image(*a))
    for _ in opened(clips["avi"]).frames():
        time.sleep(0.1)
        break
    assert 1 <= len(readers) <= video.AHEAD + 1
    assert not any(reader.is_alive() for reader in readers)


def test_memory_does_not_grow_with_length(tmp_path):
    image = np.zeros((120, 160, 3), np.uint8)
    clip = Video(write_clip(tmp_path / "long.mp4", [image] * 500))
    tracemalloc.start()
    count, (_, peak) = sum(1 for _ in clip.frames()), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 500
    assert peak < 20 * image.nbytes
