"""Fixtures that keep napari and the dock out of the real user's folders, and a small shot to work on."""

import pytest
from PIL import Image

from tests.scenes import discs, line

LENGTH = 16
FRAMES, TRUTH = discs([line((50, 50), (56, 95), LENGTH), line((115, 190), (112, 160), LENGTH)])


@pytest.fixture(scope="module", autouse=True)
def napari_home(tmp_path_factory):
    import napari.settings
    from huggingface_hub.constants import HF_HOME

    home = tmp_path_factory.getbasetemp() / "napari home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        for kind in ("CACHE", "CONFIG", "DATA", "STATE"):
            patch.setenv(f"XDG_{kind}_HOME", str(home / kind))
        patch.setattr(napari.settings, "_SETTINGS", napari.settings.NapariSettings(config_path=None))
        yield


@pytest.fixture
def plate(tmp_path):
    """A sequence numbered from 1001. Returns its first file."""
    folder = tmp_path / "shot ø"
    folder.mkdir()
    for number, frame in enumerate(FRAMES, 1001):
        Image.fromarray(frame).save(folder / f"plate.{number}.png", compress_level=1)
    return folder / "plate.1001.png"
