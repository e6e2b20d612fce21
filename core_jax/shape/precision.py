"""Which number format the network's products use on this device."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import jax

Precision = Literal["bfloat16", "float32"]

FIRST_CUDA_WITH_BFLOAT16 = 8.0
X86_BFLOAT16_FLAG = "avx512_bf16"


def native_precision() -> Precision:
    """bfloat16 where the default device multiplies it in hardware, and float32 elsewhere."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        native = X86_BFLOAT16_FLAG in _cpu_flags()
    else:
        capability = str(getattr(device, "compute_capability", ""))
        native = capability[:1].isdigit() and float(capability) >= FIRST_CUDA_WITH_BFLOAT16
    return "bfloat16" if native else "float32"


def _cpu_flags() -> list[str]:
    """Only Linux lists them."""
    listing = Path("/proc/cpuinfo")
    return listing.read_text().split() if listing.exists() else []
