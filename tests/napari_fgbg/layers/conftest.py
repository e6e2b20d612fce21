import pytest
from npe2 import PluginManager

from tests.napari_home import napari_home, plate  # noqa: F401


@pytest.fixture(scope="module", autouse=True)
def plugins():
    """A viewer with a window finds the plugins itself; a `ViewerModel` does not."""
    PluginManager.instance().discover()
