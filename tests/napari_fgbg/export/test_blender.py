"""Blender's compositor, given our files, renders what we expect."""

import numpy as np
import OpenImageIO as oiio
import pytest

from napari_fgbg.footage import open_clip
from tests.media import numbered, run, save
from tests.shots import Shot, assert_matte, write

GREY = 0.18
SCRIPT = """
import pathlib, sys
import bpy

folder = pathlib.Path(sys.argv[-1])
scene = bpy.context.scene
scene.use_nodes = True
scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = 96, 64, 100
scene.render.image_settings.file_format, scene.render.image_settings.color_depth = "OPEN_EXR", "32"
nodes, link = scene.node_tree.nodes, scene.node_tree.links.new
nodes.clear()
result = nodes.new("CompositorNodeComposite")


def load(name):
    image = bpy.data.images.load(str(folder / name))
    image.size[0]  # Loads the pixels, without which Blender does not know a file's layers.
    return image


def sequence(name):
    node = nodes.new("CompositorNodeImage")
    node.image = load(name)
    node.image.source = "SEQUENCE"
    node.frame_start, node.frame_offset, node.frame_duration = 1001, 1000, 4
    return node


def render(name, socket, frame):
    link(socket, result.inputs["Image"])
    scene.frame_set(frame)
    scene.render.filepath = str(folder / f"{name}.exr")
    bpy.ops.render.render(write_still=True)


mix = nodes.new("CompositorNodeMixRGB")
mix.inputs[1].default_value = (0.18, 0.18, 0.18, 1)
link(sequence("matte/hero.1001.exr").outputs["Alpha"], mix.inputs[0])
link(sequence("plate/plate.1001.exr").outputs["Image"], mix.inputs[2])
render("mixed", mix.outputs[0], 1003)

over = nodes.new("CompositorNodeAlphaOver")
over.inputs[1].default_value = (0.18, 0.18, 0.18, 1)
link(sequence("cutout/hero.1001.exr").outputs["Image"], over.inputs[2])
render("over", over.outputs[0], 1003)

png = sequence("png/hero.1001.png")
png.image.colorspace_settings.name = "Non-Color"
render("png", png.outputs["Image"], 1003)

layered = sequence("layered/matte.1001.exr")
render("layered", layered.outputs["hero"], 1003)

movie = nodes.new("CompositorNodeImage")
movie.image, movie.frame_start, movie.frame_duration = load("prores/hero.mov"), 1001, 4
render("prores", movie.outputs["Alpha"], 1003)

picker = nodes.new("CompositorNodeCryptomatteV2")
picker.source, picker.image = "IMAGE", load("crypto/cryptomatte.1002.exr")
for number, name in enumerate(["hero", "red b\\u00e5ll"], 1):
    picker.matte_id = name
    render(f"picked{number}", picker.outputs["Matte"], 1002)
"""


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blender")
    (folder / "plate").mkdir()
    for number, frame in enumerate(numbered(4), 1001):
        save(folder / "plate" / f"plate.{number}.exr", frame / np.float32(200), "half")
    shot = Shot(open_clip(folder / "plate"), ("hero", "red båll"))
    write(shot, folder / "matte", "exr")
    write(shot, folder / "cutout", "exr", cutout=True)
    write(shot, folder / "layered", "exr", layered=True)
    write(shot, folder / "png", "png")
    write(shot, folder / "prores", "prores")
    write(shot, folder / "crypto", "cryptomatte")
    (folder / "script.py").write_text(SCRIPT)
    options = ["-b", "--factory-startup", "-noaudio", "--python-exit-code", 1]
    run("blender", *options, "--python", folder / "script.py", "--", folder)
    return shot, lambda name: oiio.ImageBuf(str(folder / f"{name}.exr")).get_pixels(oiio.FLOAT)


def test_the_matte_lays_the_plate_over_grey(rendered):
    shot, read = rendered
    ours = GREY + shot.truth[1][2][..., None] * (shot.clip[2] - GREY)
    assert np.abs(read("mixed")[..., :3] - ours).max() < 1e-3


def test_the_cutout_goes_over_grey_as_premultiplied(rendered):
    _, read = rendered
    cutout = read("cutout/hero.1003")
    assert np.abs(read("over")[..., :3] - (cutout[..., :3] + GREY * (1 - cutout[..., 3:]))).max() < 1e-5


@pytest.mark.parametrize(("name", "error"), [("layered", 2**-11), ("png", 1e-4), ("prores", 1.5 / 255)])
def test_other_mattes_arrive_on_their_frames(rendered, name, error):
    shot, read = rendered
    assert_matte(read(name)[..., 0], shot.truth[1][2], error)


@pytest.mark.parametrize("number", [1, 2])
def test_an_object_is_picked_from_the_cryptomatte_by_name(rendered, number):
    shot, read = rendered
    assert_matte(read(f"picked{number}")[..., 0], shot.truth[number][1], 1e-6)
