"""The top-down shape network: SAM 2.1 (Ravi et al., 2024) with the Hiera-tiny encoder."""

from core_jax.shape.decoder import Prediction
from core_jax.shape.encoder import Encoding
from core_jax.shape.memory import Memory
from core_jax.shape.network import MAX_AGE, SIZE_STEP, Network
from core_jax.shape.precision import Precision, native_precision

__all__ = [
    "MAX_AGE",
    "SIZE_STEP",
    "Encoding",
    "Memory",
    "Network",
    "Precision",
    "Prediction",
    "native_precision",
]
