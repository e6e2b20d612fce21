from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from napari_fgbg import cli, runtime
from tests import wanderer


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def fgbg(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with `plate/` (frames 1001-1012), `matte.png` and `labels.png`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runtime, "prepare_jax", lambda: None)
    (tmp_path / "plate").mkdir()
    for number, frame in enumerate(wanderer.footage(12), 1001):
        Image.fromarray(frame).save(f"plate/plate.{number}.png")
    Image.fromarray(wanderer.disc(24, 30) * np.uint8(255)).save("matte.png")
    Image.fromarray(wanderer.disc(12, 12) * np.uint8(3) + wanderer.disc(34, 50) * np.uint8(7)).save(
        "labels.png"
    )

    def run(line, *more):
        with pytest.raises(SystemExit) as stopped:
            cli.main([*line.split(), *more])
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cheap(monkeypatch):
    wanderer.install(monkeypatch)
