import numpy as np
import pytest

from napari_fgbg.errors import FgbgError
from napari_fgbg.methods import make_tracker, needs_weights, settings_for


def test_settings_may_be_given_as_text():
    settings = settings_for("auto", "draft", {"flow": "false", "longest_gap": "3"})
    assert (settings.flow, settings.longest_gap) == (False, 3)
    assert settings.detector_size == settings_for("auto", "draft").detector_size


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("magic",), "'magic'"),
        (("auto", "perfect"), "'perfect'"),
        (("classic", "standard", {"detector_size": 256}), "no setting 'detector_size'"),
        (("auto", "standard", {"detector_size": 300}), "detector_size=300"),
        (("auto", "standard", {"smoothness": "nan"}), "smoothness='nan'"),
    ],
)
def test_a_bad_choice_is_quoted(arguments, named):
    with pytest.raises(FgbgError, match=named):
        settings_for(*arguments)


def test_only_methods_that_run_the_network_need_weights():
    assert needs_weights("auto")
    assert needs_weights("levelset", {"network": "true"})
    assert not any(map(needs_weights, ["classic", "levelset", "smog"]))


@pytest.mark.parametrize(("method", "overrides"), [("classic", {}), ("levelset", {"network": True})])
def test_a_shape_stack_is_never_ignored(method, overrides):
    frames = np.zeros((2, 8, 8, 3), np.uint8)
    with pytest.raises(FgbgError, match="shape stack"):
        make_tracker(method, frames.__getitem__, overrides=overrides, shape=frames[..., 0])
