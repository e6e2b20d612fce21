import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from napari_fgbg.footage import cache, decoder, open_clip
from napari_fgbg.footage import clip as clip_module
from tests.media import encode, ffmpeg, number_on, numbered

COUNT = 250


@pytest.fixture(scope="module")
def long_gop(tmp_path_factory):
    options = "-c:v libx264 -pix_fmt yuv420p -x264-params keyint=125:scenecut=0:bframes=3:b-adapt=0"
    return encode(tmp_path_factory.mktemp("movie") / "long.mp4", numbered(COUNT), options)


@pytest.fixture
def decoded(monkeypatch):
    """Gains an item for each picture that a decoder gives."""
    times, decode = [], decoder.decode

    def counting(stream, packet):
        frames = decode(stream, packet)
        times.extend(frame.pts for frame in frames or ())
        return frames

    monkeypatch.setattr(decoder, "decode", counting)
    return times


def leaping(order):
    """As a tracker reads: 12 frames ahead, then those between."""
    return [
        index for at in range(0, len(order), 12) for index in (order[at : at + 12][-1], *order[at : at + 12])
    ]


@pytest.mark.parametrize(
    ("order", "most"),
    [
        (range(COUNT), 1.05),
        (leaping(range(COUNT)), 1.05),
        (range(COUNT)[::-1], 1.8),
        (leaping(range(COUNT)[::-1]), 1.8),
        ([index for pair in zip(range(125), range(125, COUNT), strict=True) for index in pair], 1.25),
    ],
)
def test_each_frame_is_decoded_about_once(long_gop, decoded, order, most):
    with open_clip(long_gop) as clip:
        assert [number_on(clip[index]) for index in order] == list(order)
    assert len(decoded) <= most * COUNT


@pytest.mark.parametrize("step", [1, -1])
def test_frames_ahead_are_read_before_they_are_asked_for(step):
    class Watched(cache.Source):
        numbers = range(100)

        def frame(self, index):
            read.append(index)
            return np.zeros((2, 2))

    read = []
    frames = cache.FrameCache(Watched(), np.asarray, 100)
    frames.get(50)
    frames.get(50 + step)
    frames._worker.shutdown()
    assert read == list(range(50, 50 + step * (cache.AHEAD + 2), step))


def test_threads_read_different_places_at_once(long_gop, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FRAMES", 48)
    orders = [
        range(COUNT),
        range(COUNT)[::-1],
        leaping(range(COUNT)),
        np.random.default_rng(0).permutation(COUNT)[:40],
    ]
    with open_clip(long_gop) as clip, ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda order: [number_on(clip.picture(index)) for index in order], orders)
        assert list(found) == [list(order) for order in orders]


def test_ten_thousand_frames_stay_under_the_budget(long_gop, tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(clip_module, "PICTURE_BUDGET", 30 * 64 * 96 * 3)
    ffmpeg("-stream_loop", 39, "-i", long_gop, "-c", "copy", tmp_path / "long.mp4")
    clip = open_clip(tmp_path / "long.mp4")
    assert (len(clip), decoded) == (10_000, [])
    kept = []
    for index in range(len(clip)):
        assert number_on(clip[index]) == index % COUNT
        kept.append(weakref.ref(clip.picture(index)))
    assert 0 < sum(frame() is not None for frame in kept) <= 30
    clip.close()
    gc.collect()
    assert not any(frame() is not None for frame in kept)
    assert number_on(clip[77]) == 77


def test_closing_waits_for_the_frame_in_hand_reads_no_more_and_allows_reuse():
    class Slow(cache.Source):
        numbers = range(100)

        def frame(self, index):
            if index == 2:
                began.set()
                assert frames._stop.wait(60)
            read.append(index)
            return np.zeros((2, 2))

    read, began = [], threading.Event()
    frames = cache.FrameCache(Slow(), np.asarray, 100)
    frames.get(0)
    frames.get(1)
    assert began.wait(60)
    frames.close()
    assert read == [0, 1, 2] and not frames._frames
    frames.get(50)
    frames.get(51)
    frames._reading_ahead.result()
    assert read[3:] == list(range(50, 52 + cache.AHEAD))


def test_memory_is_used_again_only_when_no_view_of_its_frame_is_left(long_gop, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FRAMES", 6)
    made = []
    monkeypatch.setattr(cache, "bytearray", lambda size: made.append(size) or bytearray(size), raising=False)
    with open_clip(long_gop) as clip:
        corner = clip[3][:16]
        assert [number_on(frame) for frame in clip] == list(range(COUNT))
    assert number_on(corner) == 3 and len(made) < 20
