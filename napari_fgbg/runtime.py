"""How JAX is set up. A script that has itself imported JAX keeps its own set-up unless it calls this."""

import os
import sys

import platformdirs


def prepare_jax() -> None:
    """Keep compiled code between runs, and take GPU memory only as it is needed.

    Does not import JAX, and leaves alone whatever the user has set.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = sys.modules.get("jax")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or (jax and jax.config.jax_compilation_cache_dir):
        return
    folder = str(platformdirs.user_cache_path("napari-fgbg", appauthor=False) / "compiled")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    # JAX otherwise keeps only what took a second to compile, and most of the trackers' kernels take less.
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    if jax:
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
