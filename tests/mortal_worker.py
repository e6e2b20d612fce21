"""Preloaded into dask workers: a cheap tracker that ends its own process on some objects, as a kill would."""

import os
from pathlib import Path

from napari_fgbg import methods
from napari_fgbg.batch import shot
from napari_fgbg.project import driver
from tests.wanderer import Wanderer

DIES_ONCE, ALWAYS_DIES = 7, 9


class Mortal(Wanderer):
    def step(self, span, state):
        died = Path("died")
        if span.seed == ALWAYS_DIES or (span.seed == DIES_ONCE and state.frame == 6 and not died.exists()):
            died.touch()
            os._exit(1)
        return super().step(span, state)


def dask_setup(worker):
    methods.make_tracker, driver.SAVE_SECONDS, driver.SAVING_SHARE = Mortal, 0, 1e9
    shot.prepare_jax = lambda: None
