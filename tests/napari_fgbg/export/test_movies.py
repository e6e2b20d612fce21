"""Movies, read back by ffmpeg."""

import numpy as np
import pytest
import tifffile

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import as_clip, open_clip
from tests.media import decode, encode, ffmpeg, numbered, probe, save
from tests.shots import Shot, assert_matte, write

SIZE = (64, 96)
NAMES = {"prores": "out.mov", "ffv1": "out.mkv", "preview": "out.mp4"}
BT709 = "-vf scale=in_color_matrix=bt709"


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    path = tmp_path_factory.mktemp("plate") / "plate.mov"
    options = "-c:v png -vf setsar=4/3 -timecode 00:00:59;28"
    return Shot(open_clip(encode(path, numbered(8), options, rate="30000/1001")))


@pytest.mark.parametrize("format", NAMES)
def test_size_rate_timecode_and_pixel_aspect_are_the_plates(shot, tmp_path, capfd, format):
    stream = probe(write(shot, tmp_path / NAMES[format], format, frames=range(2, 8)))
    assert (stream["height"], stream["width"], stream["sample_aspect_ratio"]) == (*SIZE, "4:3")
    assert (stream["r_frame_rate"], stream["tags"]["timecode"]) == ("30000/1001", "00:01:00;02")
    assert stream["times"] == pytest.approx(np.arange(6) * 1.001 / 30, abs=6e-4)
    assert (stream["color_primaries"], stream["color_transfer"]) == ("bt709", "bt709")
    assert (stream["color_space"], stream["color_range"]) == (
        ("gbr", "pc") if format == "ffv1" else ("bt709", "tv")
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("format", NAMES)
def test_variable_rate_gives_a_matte_a_frame_at_the_sources_times(tmp_path, format):
    options = "-vf setpts=(N+2*floor(N/3))/25/TB -vsync passthrough -timecode 01:00:00:00"
    plate = encode(tmp_path / "plate.mp4", numbered(9), options)
    out = write(Shot(open_clip(plate)), tmp_path / NAMES[format], format)
    assert probe(out)["times"] == pytest.approx(probe(plate)["times"], abs=1e-5)
    assert len(decode(out, (*SIZE, 3))) == 9


@pytest.mark.parametrize("format", NAMES)
def test_footage_with_no_playable_rate_takes_the_one_given(tmp_path, format):
    frames = numbered(5)[..., 0]
    tifffile.imwrite(tmp_path / "lapse.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 300})
    for clip in (as_clip(frames), open_clip(tmp_path / "lapse.tif")):
        out = write(Shot(clip), tmp_path / NAMES[format], format, rate=23.976, overwrite=True)
        assert probe(out)["r_frame_rate"] == "24000/1001"


def test_a_prores_matte_for_each_object(shot, tmp_path):
    write(shot, tmp_path, "prores")
    for number, name in ((1, "hero.mov"), (2, "ball.mov")):
        stream = probe(tmp_path / name)
        assert (stream["codec_name"], stream["profile"]) == ("prores", "4444")
        planes = decode(tmp_path / name, (4, *SIZE), "yuva444p12le", np.uint16).astype(float)
        assert_matte(planes[:, 3] / 4095, shot.truth[number], 1 / 1023)
        assert np.abs((planes[:, 0] - 256) / 3504 - shot.truth[number]).max() < 1.5 / 255


@pytest.mark.parametrize(("depth", "pixels", "dtype"), [(8, "rgba", np.uint8), (16, "rgba64le", np.uint16)])
def test_an_ffv1_matte_of_the_objects_together(shot, tmp_path, depth, pixels, dtype):
    found = decode(write(shot, tmp_path / "both.mkv", "ffv1", depth=depth), (*SIZE, 4), pixels, dtype)
    truth, top = shot.truth[1] + shot.truth[2], 2**depth - 1
    assert_matte(found / top, np.stack([truth] * 4, axis=3), 0.51 / top)


@pytest.mark.parametrize(("format", "error"), [("prores", 3), ("ffv1", 0)])
def test_cutouts_keep_the_plates_colours(shot, tmp_path, format, error):
    out = write(shot, tmp_path / NAMES[format], format, cutout=True, objects=[1])
    found, solid = decode(out, (*SIZE, 4), "rgba", options=BT709).astype(int), shot.truth[1] == 1
    assert np.abs(found[..., :3] - shot.clip[:])[solid].max() <= error
    assert_matte(found[..., 3] / 255, shot.truth[1], 1.5 / 255)


def test_a_cutout_of_hdr_video_keeps_its_tags_and_depth(tmp_path):
    options = "-c:v ffv1 -pix_fmt yuv420p10le -color_primaries bt2020 -color_trc arib-std-b67"
    shot = Shot(open_clip(encode(tmp_path / "plate.mkv", numbered(2), options)))
    out = write(shot, tmp_path / "out.mkv", "ffv1", cutout=True)
    assert (probe(out)["color_primaries"], probe(out)["color_transfer"]) == ("bt2020", "arib-std-b67")
    solid = shot.truth[1] == 1
    assert np.array_equal(decode(out, (*SIZE, 4), "rgba64le", np.uint16)[solid, :3], shot.clip[:][solid])


def test_the_preview_tints_the_chosen_objects(tmp_path):
    colour = np.array([200, 40, 60], np.uint8)
    shot = Shot(as_clip(np.broadcast_to(colour, (2, *SIZE, 3))))
    out = write(shot, tmp_path / "out.mp4", "preview", objects=[1])
    assert (probe(out)["codec_name"], probe(out)["pix_fmt"]) == ("h264", "yuv420p")
    found, labels = decode(out, (*SIZE, 3), options=BT709)[0], shot.labels(0)
    tinted = 0.6 * colour + 0.4 * np.array(shot.objects[1].colour)
    for number, expected in ((0, colour), (1, tinted), (2, colour)):
        assert np.abs(np.median(found[labels == number], axis=0) - expected).max() <= 4


def test_the_matte_of_a_phone_video_is_upright(tmp_path):
    flat = encode(tmp_path / "flat.mp4", numbered(2))
    ffmpeg("-i", flat, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "phone.mp4")
    shot = Shot(open_clip(tmp_path / "phone.mp4"))
    out = write(shot, tmp_path / "out.mkv", "ffv1", cutout=True)
    assert (probe(out)["height"], probe(out)["width"]) == (96, 64)
    plate, solid = decode(tmp_path / "phone.mp4", (96, 64, 3)).astype(int), shot.truth[1] == 1
    assert np.abs(decode(out, (96, 64, 3)) - plate)[solid].mean() < 1


@pytest.mark.parametrize("format", NAMES)
def test_a_long_pause_between_frames_named_by_the_microsecond(tmp_path, format):
    times = [0, 0.250001, 0.5, 0.75, 3600]
    (tmp_path / "plate").mkdir()
    for time, frame in zip(times, numbered(5), strict=True):
        save(tmp_path / "plate" / f"{1714600000 + time:.6f}.png", frame)
    out = write(Shot(open_clip(tmp_path / "plate")), tmp_path / NAMES[format], format)
    assert probe(out)["times"] == pytest.approx(times, abs=1e-5)


def test_a_rate_that_matroska_cannot_hold_is_refused(tmp_path):
    shot = Shot(as_clip(numbered(3)))
    with pytest.raises(FgbgError, match="cannot hold 5000 frames a second"):
        write(shot, tmp_path / "out.mkv", "ffv1", rate=5000)
    assert not list(tmp_path.iterdir())
    assert probe(write(shot, tmp_path / "out.mov", "prores", rate=5000))["times"] == [0, 0.0002, 0.0004]
