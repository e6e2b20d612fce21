from tests.napari_home import napari_home, plate  # noqa: F401
