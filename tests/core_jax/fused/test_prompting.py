import numpy as np
import pytest

from core_jax import Anchor, Box, Click, Outline, Prompt
from core_jax.image.metrics import overlap
from core_jax.shape import Network
from napari_fgbg.methods import make_tracker
from tests.scenes import SIZE, discs

FRAMES, LABELS = discs([[(80, 70, 30)] * 2, [(80, 170, 30)] * 2], grain=2)
LEFT, RIGHT = LABELS[0] == 1, LABELS[0] == 2


@pytest.fixture
def tracker(method):
    return make_tracker(method, FRAMES.__getitem__)


def shape(tracker, guide=None, **prompt):
    return tracker.outline(0, Prompt(**prompt), guide).mask(SIZE)


def block(top, left, height, width):
    pixels = np.zeros(SIZE, bool)
    pixels[top : top + height, left : left + width] = True
    return pixels


def test_a_click_gives_the_object_under_it(tracker):
    assert overlap(shape(tracker, clicks=(Click(80, 170),)), RIGHT) > 0.9


def test_a_loose_box_gives_the_object_in_it(tracker):
    assert overlap(shape(tracker, box=Box(45, 35, 70, 72)), LEFT) > 0.9


def test_a_stroke_gives_the_object_under_it(tracker):
    assert overlap(shape(tracker, inside=Outline.from_mask(block(78, 55, 4, 30))), LEFT) > 0.9


def test_a_negative_click_leaves_the_neighbour_out(tracker):
    mask = shape(tracker, box=Box(45, 35, 70, 170), clicks=(Click(80, 70), Click(80, 170, positive=False)))
    assert overlap(mask, LEFT) > 0.85


def test_negative_clicks_alone_give_nothing(tracker):
    assert not shape(tracker, clicks=(Click(80, 70, positive=False),)).any()


def test_strokes_are_obeyed_against_the_picture(tracker):
    on_ground, on_object = block(10, 60, 4, 20), block(78, 60, 4, 20)
    strokes = {"inside": Outline.from_mask(on_ground), "outside": Outline.from_mask(on_object)}
    mask = shape(tracker, prior=Outline.from_mask(LEFT), **strokes)
    assert mask[on_ground].all()
    assert not mask[on_object].any()


def test_a_stroke_fills_the_missing_part_that_it_crosses(tracker):
    prior = Outline.from_mask(LEFT & ~block(0, 0, 70, 240))
    stroke = Outline.from_mask(block(59, 55, 5, 30))
    guide = Anchor(1, Outline.from_mask(LEFT))
    assert overlap(shape(tracker, guide, prior=prior, inside=stroke), LEFT) > 0.93


def test_a_stroke_removes_the_spill_that_it_crosses(tracker):
    prior = Outline.from_mask(LEFT | block(25, 55, 30, 30))
    stroke = Outline.from_mask(block(34, 59, 5, 22))
    guide = Anchor(1, Outline.from_mask(LEFT))
    assert overlap(shape(tracker, guide, prior=prior, outside=stroke), LEFT) > 0.93


def test_a_stroke_on_a_given_mask_leaves_the_rest_of_it_alone(tracker):
    given = (LEFT & ~block(0, 0, 62, 240)) | block(105, 68, 25, 3)
    mask = shape(tracker, prior=Outline.from_mask(given), inside=Outline.from_mask(block(55, 60, 4, 20)))
    assert (mask == given)[75:].all()
    assert mask[:62].sum() > 0.7 * LEFT[:62].sum()


@pytest.mark.network
def test_a_further_click_costs_only_the_decoder(monkeypatch):
    from core_jax.shape import Network

    tracker, clicks = make_tracker("auto", FRAMES.__getitem__), (Click(80, 70), Click(70, 60))
    shape(tracker, clicks=clicks[:1])
    monkeypatch.setattr(Network, "encode", lambda *_: pytest.fail("the frame was encoded again"))
    assert overlap(shape(tracker, clicks=clicks), LEFT) > 0.9


@pytest.mark.network
def test_a_stroke_along_the_rim_of_a_large_thing_does_not_bring_it_in():
    frames, labels = discs([[(80, 50, 25)] * 2, [(80, 130, 55)] * 2], grain=2)
    own, stroke = labels[0] == 1, block(74, 76, 12, 3)
    given = {"prior": Outline.from_mask(own), "inside": Outline.from_mask(stroke)}
    mask = shape(make_tracker("auto", frames.__getitem__), Anchor(1, given["prior"]), **given)
    assert mask[stroke].all() and (mask & (labels[0] == 2)).sum() < 0.05 * (labels[0] == 2).sum()


@pytest.mark.network
@pytest.mark.parametrize("method", ["auto"])
def test_a_click_means_its_own_thing_and_not_all_of_its_kind(tracker, monkeypatch):
    decode = Network.decode

    def with_a_crowd(self, *arguments):
        seen = decode(self, *arguments)
        logits, ious = seen.logits.copy(), seen.ious.copy()
        logits[1], ious[:] = logits[seen.choice], (0.6, 0.55, 0.6, 0.6)
        logits[1, :20] = 9
        return seen._replace(logits=logits, ious=ious)

    monkeypatch.setattr(Network, "decode", with_a_crowd)
    assert overlap(shape(tracker, clicks=(Click(80, 170),)), RIGHT) > 0.9
