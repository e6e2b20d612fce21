import pickle
from fractions import Fraction

import numpy as np
import pytest
import tifffile

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import ChoiceNeeded, as_clip, open_clip

TZCYX = np.random.default_rng(0).integers(0, 65536, (6, 3, 2, 21, 33), np.uint16)
TYX = TZCYX[:, 0, 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"compression": "lzw"},
        {"byteorder": ">", "bigtiff": True},
        {"tile": (16, 16), "compression": "zlib"},
        {"imagej": True},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
        {"ome": True, "metadata": {"axes": "TYX"}},
    ],
)
def test_stacks_as_programs_save_them(tmp_path, options):
    tifffile.imwrite(tmp_path / "célula 1.tif", TYX, **options)
    tifffile.imwrite(tmp_path / "célula 2.tif", TYX[::-1], **options)
    with open_clip(tmp_path / "célula 1.tif") as clip:
        assert np.array_equal(clip[::-1], TYX[::-1])
        assert (clip.dtype, clip.stem(3), clip.rate_known) == (np.uint16, "00003", False)


def test_a_stack_written_a_frame_at_a_time(tmp_path):
    for frame in TYX:
        tifffile.imwrite(tmp_path / "grown.tif", frame, append=True)
    assert np.array_equal(open_clip(tmp_path / "grown.tif")[:], TYX)
    tifffile.imwrite(tmp_path / "grown.tif", TYX[0, :10], append=True)
    with pytest.raises(FgbgError, match=r"Frame 6 .* is 33×10, but .* 33×21"):
        list(open_clip(tmp_path / "grown.tif"))


@pytest.mark.parametrize("planar", [False, True])
def test_colour_stacks(tmp_path, planar):
    rgb = np.moveaxis(TZCYX[:, :, 0], 1, -1)
    tifffile.imwrite(tmp_path / "rgb.tif", TZCYX[:, :, 0] if planar else rgb, photometric="rgb")
    assert np.array_equal(open_clip(tmp_path / "rgb.tif")[:], rgb)
    assert np.array_equal(open_clip(tmp_path / "rgb.tif", channel=2)[:], rgb[..., 2])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TZCYX"}},
        {"ome": True, "metadata": {"axes": "TZCYX"}, "compression": "zlib"},
        {"photometric": "minisblack"},
    ],
)
def test_time_depth_and_channels_need_a_choice(tmp_path, options):
    path = tmp_path / "deep.tif"
    tifffile.imwrite(path, TZCYX, **options)
    for given, needed in (({}, ("plane", 3)), ({"plane": 2}, ("channel", 2))):
        with pytest.raises(ChoiceNeeded, match=f"deep.tif has {needed[1]} {needed[0]}s") as caught:
            open_clip(path, **given)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.option, error.count) == needed
    with pytest.raises(FgbgError, match="no plane 3: its planes are 0 to 2"):
        open_clip(path, plane=3, channel=0)
    clip = open_clip(path, plane=2, channel=1)
    assert np.array_equal(open_clip(clip.path, **clip.options)[:], TZCYX[:, 2, 1])
    assert np.array_equal(as_clip(clip, plane=0)[:], TZCYX[:, 0, 1])


def test_a_folder_with_a_stack_for_each_time(tmp_path):
    for time, planes in enumerate(TZCYX[:, :, 0]):
        tifffile.imwrite(tmp_path / f"t{time:03}.tif", planes, photometric="minisblack")
    with pytest.raises(ChoiceNeeded, match="3 planes"):
        open_clip(tmp_path)
    clip = open_clip(tmp_path, plane=1)
    assert np.array_equal(clip[:], TZCYX[:, 1, 0])
    assert clip.stem(2) == "t002"


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TYX", "finterval": 5, "tunit": "min"}},
        {"ome": True, "metadata": {"axes": "TYX", "TimeIncrement": 300.0}},
    ],
)
def test_the_frame_interval_gives_the_times(tmp_path, options):
    tifffile.imwrite(tmp_path / "lapse.tif", TYX, **options)
    clip = open_clip(tmp_path / "lapse.tif")
    assert (clip.rate, clip.timestamps[2]) == (Fraction(1, 300), 600)


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"metadata": None, "compression": "zlib"}, {"ome": True}]
)
def test_a_truncated_stack_is_named_and_nothing_is_logged(tmp_path, caplog, options):
    path = tmp_path / "cut.tif"
    tifffile.imwrite(path, TYX, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(FgbgError, match=r"cut.tif is .*truncated"):
        open_clip(path)
    assert not caplog.records
