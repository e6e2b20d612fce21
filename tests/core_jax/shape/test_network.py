"""The whole network, on its real weights."""

import functools

import jax
import numpy as np
import pytest

from benchmarks.network import CASES, TOLERANCES, agree, answers, differences
from core_jax import Box, Click
from core_jax.image.metrics import overlap
from core_jax.image.window import bounds
from core_jax.shape import MAX_AGE, Memory, Network, native_precision
from napari_fgbg.weights import load_weights
from tests.core_jax.shape import reference

pytestmark = pytest.mark.network

SCENE = reference.load()
PICTURES, MASK = SCENE["pictures"], SCENE["mask"] > 0
AGES = range(MAX_AGE + 1)
BLANKS = [Memory.blank(MASK.shape)] * MAX_AGE


@pytest.fixture(scope="module")
def networks():
    return functools.cache(functools.partial(Network, load_weights()))


@pytest.fixture(scope="module")
def network(networks):
    return networks(native_precision())


@pytest.fixture(scope="module")
def first(network):
    return network.encode(PICTURES[0])


@pytest.fixture(scope="module")
def marked(network, first):
    return network.remember(first, MASK)


@pytest.mark.parametrize("precision", TOLERANCES)
def test_logits_agree_with_transformers(networks, precision):
    found = answers(networks(precision), SCENE, SCENE)
    kept = {key: logits[reference.KEPT] for key, logits in found.items()}
    for title, cases in CASES.items():
        assert agree(kept, SCENE, cases, precision), (title, differences(kept, SCENE, cases))


def test_a_box_gives_the_object_with_the_scores_of_transformers(network, first):
    seen = network.decode(first, box=bounds(MASK))
    assert overlap(seen.enlarged() > 0, MASK) > 0.8
    assert seen.ious[seen.choice] == pytest.approx(SCENE["box/ious"][0], abs=0.02)
    assert seen.presence == pytest.approx(SCENE["box/presence"], abs=0.5)


def test_a_remembered_object_is_found_where_it_has_moved(network, marked):
    seen = network.decode(network.recall(network.encode(PICTURES[7]), [marked, *BLANKS], AGES))
    moved = np.roll(MASK, 7 * reference.PAN, 1)
    assert seen.presence > 0 and overlap(seen.probability() > 0.5, moved) > 0.85 > overlap(MASK, moved)


def test_an_object_that_has_left_is_absent(network, marked):
    sky = np.broadcast_to(np.array([120, 170, 230], np.uint8), PICTURES[0].shape)
    assert network.decode(network.recall(network.encode(sky), [marked, *BLANKS], AGES)).presence < 0


def test_what_an_empty_slot_holds_is_never_read(network, first, marked):
    littered = [marked._replace(valid=np.array(False))] * MAX_AGE
    clean, dirty = (network.recall(first, [marked, *rest], AGES).conditioned for rest in (BLANKS, littered))
    np.testing.assert_array_equal(clean, dirty)


def test_a_window_need_not_be_square_nor_the_size_of_its_memories(network, marked):
    rows = np.s_[32:224]
    seen = network.decode(network.recall(network.encode(PICTURES[0][rows]), [marked], [0]))
    assert seen.logits.shape == (4, 48, 64) and overlap(seen.enlarged() > 0, MASK[rows]) > 0.8


def test_more_clicks_a_box_and_fuller_slots_compile_nothing(network, first, marked, compilations):
    network.decode(network.recall(first, [marked, *BLANKS], AGES))
    with compilations() as compiled:
        encoding = network.recall(network.encode(PICTURES[1]), [marked] * len(AGES), AGES)
        seen = network.decode(encoding, [Click(100, 9 * i, i % 2 == 0) for i in range(23)], Box(9, 9, 99, 99))
        network.remember(encoding, seen.probability(), seen.pointers[seen.choice])
    assert not compiled


def test_bad_input_is_refused_with_its_value(network, first):
    for call, arguments, quoted in [
        (network.encode, [PICTURES[0].astype(np.float32)], "float32"),
        (network.encode, [PICTURES[0][..., 0]], r"\(256, 256\)"),
        (network.encode, [PICTURES[0][:100]], r"\(100, 256\)"),
        (network.remember, [first, MASK[:64]], r"\(64, 256\)"),
        (network.decode, [first, (), None, MASK], r"\(256, 256\)"),
        (network.recall, [first, BLANKS, AGES[1:]], "nothing to recall"),
    ]:
        with pytest.raises(ValueError, match=quoted):
            call(*arguments)


def test_the_lean_network_finds_nearly_the_same_object(network):
    def found(each):
        memory = each.remember(each.encode(PICTURES[0]), MASK)
        return each.decode(each.recall(each.encode(PICTURES[7]), [memory], [0])).enlarged() > 0

    assert 0.9 < overlap(found(network.lean), found(network)) < 1


def test_a_memory_stays_on_the_device(networks):
    network = networks("float32")
    memory = network.remember(network.encode(PICTURES[0]), MASK)
    assert isinstance(memory.features, jax.Array)
