"""Running a network that is written in JAX through ONNX Runtime, which is quicker on a CPU."""

import os

# Otherwise ONNX Runtime keeps an identifier of the machine and reports to Microsoft, from its import on.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from core_jax.runtime.kernel import Kernel

__all__ = ["Kernel"]
