"""The network is run no more, and no larger, than the footage needs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from core_jax import Box, Lookahead, Outline, follow
from core_jax.fused import AutoSettings
from core_jax.fused.detector import CALM_ZOOM, Detector
from core_jax.shape import Network
from tests.scenes import discs, line


@pytest.fixture
def encoded(monkeypatch):
    sides, encode = [], Network.encode
    monkeypatch.setattr(
        Network, "encode", lambda self, picture: sides.append(len(picture)) or encode(self, picture)
    )
    return sides


@pytest.mark.network
@pytest.mark.parametrize("method", ["auto"])
def test_the_network_rests_while_nothing_moves_and_wakes_when_something_does(run, encoded):
    still = [(80, 100)] * 20
    assert run(*discs([still], grain=1)).overlaps.min() > 0.95
    assert len(encoded) == 1, "only the mark"
    assert run(*discs([[*still, *line((80, 102), (80, 125), 8)]], grain=1)).overlaps.min() > 0.9


@pytest.mark.network
@pytest.mark.parametrize("method", ["auto"])
def test_a_creep_too_slow_to_see_in_one_step_is_followed(run):
    assert run(*discs([line((80, 100), (80, 103), 40)], grain=1), longest_gap=2).overlaps.min() > 0.95


def test_the_window_has_the_size_that_its_object_needs():
    detector = Detector(np.zeros, None, AutoSettings().detector_sides, 2, 512)
    small, usual, large = (Box(0, 0, side, side) for side in (128, 400, 900))
    sides = [detector.side(small, CALM_ZOOM), *map(detector.side, (small, usual, large))]
    assert sides == [224, 320, 384, 512]


@pytest.mark.network
@pytest.mark.parametrize("method", ["auto"])
def test_looking_ahead_changes_no_mask_even_when_a_neighbour_turns_up(run):
    frames, labels = discs([line((80, 40), (80, 150), 24), line((80, 230), (80, 170), 24)])
    done = run(frames, labels)
    span = done.span._replace(
        others=lambda frame, _: [Outline.from_mask(labels[frame + 3] == 1)] if 10 < frame < 20 else []
    )
    submitted = []

    class Pool(ThreadPoolExecutor):
        def submit(self, work):
            submitted.append(super().submit(work))
            return submitted[-1]

    with Pool() as pool:
        plain, ahead = (
            [(result.outline.key, result.confidence) for result in follow(done.tracker, each)]
            for each in (span, span._replace(lookahead=Lookahead(pool)))
        )
    assert submitted
    assert ahead == plain != [(result.outline.key, result.confidence) for result in done.results.values()]
