import numpy as np
import pytest
from pydantic import ValidationError

from core_jax.matting import EdgeSettings
from tests.core_jax.matting.plates import disc, matte, plate

PICTURE, MASK = plate(disc()), disc() > 0.5


def radius(alpha):
    return np.sqrt(alpha.sum() / np.pi)


def width(alpha):
    """Of the linear ramp that is as far from being hard."""
    return 4 * np.minimum(alpha, 1 - alpha).sum() / (2 * np.pi * radius(alpha))


def test_a_hard_edge_is_the_mask():
    assert np.array_equal(matte(PICTURE, MASK, soft=False, feather=5), MASK)


@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize("choke", [-20, -2.5, 1, 6, 20])
def test_choke_moves_the_edge_by_so_many_pixels(soft, choke):
    assert radius(matte(PICTURE, MASK, soft=soft, choke=choke)) == pytest.approx(32 - choke, abs=0.6)


@pytest.mark.parametrize("feather", [4, 12])
def test_feather_widens_the_edge_without_moving_it(feather):
    alpha = matte(PICTURE, MASK, feather=feather)
    assert radius(alpha) == pytest.approx(32, abs=0.1)
    assert feather / 2 < width(alpha) < feather
    assert (alpha[disc(radius=29 - feather) > 0] == 1).all()
    assert (alpha[disc(radius=35 + feather) == 0] == 0).all()


def test_softness_0_ignores_the_picture_and_more_reaches_further():
    truth = disc(blur=16)
    none, half, usual = (matte(plate(truth), MASK, softness=softness) for softness in (0, 0.5, 1))
    assert np.array_equal(none, matte(PICTURE, MASK, softness=0))
    assert width(none) < 2 < width(half) < width(usual)


@pytest.mark.parametrize("soft", [True, False])
def test_only_holes_and_specks_up_to_the_size_go(soft):
    mask = MASK.copy()
    mask[50:54, 70:75], mask[66:73, 80:87] = False, False
    mask[10:14, 10:15], mask[100:107, 140:147] = True, True
    picture = plate(mask.astype(np.float32))
    places = [52, 69, 12, 103], [72, 83, 12, 143]
    assert matte(picture, mask, soft=soft)[places].tolist() == [0, 0, 1, 1]
    assert matte(picture, mask, soft=soft, fill_holes=20, remove_specks=20)[places].tolist() == [1, 0, 0, 1]


def test_the_largest_piece_is_never_a_speck():
    assert np.array_equal(matte(PICTURE, MASK, soft=False, remove_specks=1_000_000), MASK)


@pytest.mark.parametrize("fields", [{"choke": 21}, {"feather": -1}, {"softness": np.nan}, {"blur": 1}])
def test_a_bad_setting_is_refused_by_name(fields):
    with pytest.raises(ValidationError, match=next(iter(fields))):
        EdgeSettings(**fields)
