import numpy as np
import pytest

from core_jax import Anchor, Box, Outline
from core_jax.fused import identity
from core_jax.fused.detector import Detector
from core_jax.fused.identity import History, Identity, identify, identify_by_matching
from core_jax.fused.locate import Silhouette
from core_jax.fused.neighbours import Follower
from napari_fgbg.methods import load_network
from tests.scenes import RED, SIZE, discs, line

AWAY = (80, -200)
FRAMES, LABELS = discs(
    [[(45, 50), (45, 25), AWAY, AWAY, (50, 205)], line((120, 100), (120, 116), 5)],
    colours=[RED, (150, 90, 150)],
)


def shape(frame, number):
    return Outline.from_mask(LABELS[frame] == number)


@pytest.mark.network
@pytest.mark.parametrize(("number", "expected"), [(1, Identity.SAME), (2, Identity.OTHER)])
def test_a_find_is_followed_back_to_the_object_or_to_a_bystander(number, expected):
    detector = Detector(FRAMES.__getitem__, load_network(None), [384], 2)
    box = shape(4, number).box
    find = detector.boxed(4, detector.window(box, 4), box)
    known = History(*(detector.at_anchor(Anchor(frame, shape(frame, 1))) for frame in (1, 0)))
    assert identify(detector, find, known, [[4, 3], [3, 2, 1]]).identity is expected


@pytest.mark.parametrize(("number", "expected"), [(1, Identity.UNKNOWN), (2, Identity.OTHER)])
def test_without_the_network_a_bystander_is_refused_and_a_return_is_unproven(number, expected):
    find = Silhouette.of(shape(4, number))
    assert identify_by_matching(FRAMES.__getitem__, 4, find, 1, shape(1, 1).box) is expected


def test_a_neighbour_holds_its_own_pixels_as_it_moves_and_not_those_that_are_covered():
    frames, labels = discs([line((80, 60), (80, 90), 4), line((80, 190), (80, 115), 4)])
    whole = Box(0, 0, *SIZE)
    follower = Follower(frames.__getitem__, range(4), Outline.from_mask(labels[0] == 1))
    held = follower.held(3).resample(whole, SIZE, outside=0.0) > 0.5
    assert held[labels[3] == 1].mean() > 0.6
    assert held[labels[3] != 1].sum() < 0.03 * held.sum()


@pytest.mark.parametrize("method", [pytest.param("auto", marks=pytest.mark.network)])
def test_an_object_does_not_take_what_another_holds(run):
    paths = [line((80, 70, 30), (80, 100, 30), 10), [(80, 136, 12)] * 10]
    frames, labels = discs(paths, colours=[(225, 225, 225)], grain=2)
    steered = run(frames, labels, others=[2])
    assert (steered.masks & (labels == 2)).sum((1, 2)).max() < 0.3 * np.sum(labels[0] == 2)
    assert steered.overlaps.min() > 0.85


@pytest.mark.network
def test_a_return_is_not_refused_because_a_stranger_s_mask_took_it_in():
    frames, labels = discs(
        [[(45, 50, 14), (45, 22, 14), AWAY, AWAY, (50, 215, 14), (50, 205, 14)], [(105, 150, 40)] * 6],
        colours=[RED, (150, 90, 150)],
    )
    detector = Detector(frames.__getitem__, load_network(None), [384], 2)
    last, whole, both = (
        detector.at_anchor(Anchor(frame, Outline.from_mask(mask)))
        for frame, mask in ((1, labels[1] == 1), (0, labels[0] == 1), (4, labels[4] > 0))
    )
    verdicts = []
    for number in (1, 2):
        box = Outline.from_mask(labels[5] == number).box
        find = detector.boxed(5, detector.window(box, 5), box)
        verdicts.append(
            identify(detector, find, History(last, whole, [both]), [[5, 4], [4, 3, 2, 1]]).identity
        )
    assert verdicts[0] is not Identity.OTHER
    assert verdicts[1] is Identity.OTHER


@pytest.mark.network
def test_a_return_is_not_refused_because_the_way_back_slips_onto_an_unlike_stranger(monkeypatch):
    detector = Detector(FRAMES.__getitem__, load_network(None), [384], 2)
    box = shape(4, 1).box
    find = detector.boxed(4, detector.window(box, 4), box)
    last, whole, stranger = (
        detector.at_anchor(Anchor(at, shape(at, n))) for at, n in ((1, 1), (0, 1), (3, 2))
    )
    monkeypatch.setattr(identity, "followed", lambda _, thing, *__: stranger if thing is find else find)
    assert identify(detector, find, History(last, whole, [stranger]), [[4, 3]]).identity is Identity.SAME
