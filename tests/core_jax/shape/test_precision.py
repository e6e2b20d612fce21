from types import SimpleNamespace as Device

import pytest

from core_jax.shape import precision


@pytest.mark.parametrize(
    ("device", "flags", "expected"),
    [
        (Device(platform="cpu"), ["avx2", "avx512f", "avx512_bf16"], "bfloat16"),
        (Device(platform="cpu"), ["avx2", "avx512f"], "float32"),
        (Device(platform="cpu"), [], "float32"),
        (Device(platform="gpu", compute_capability="7.5"), ["avx512_bf16"], "float32"),
        (Device(platform="gpu", compute_capability="8.6"), [], "bfloat16"),
        (Device(platform="gpu", compute_capability="12.0"), [], "bfloat16"),
        (Device(platform="gpu", compute_capability="gfx1030"), [], "float32"),
    ],
)
def test_bfloat16_is_chosen_only_where_the_device_has_it(monkeypatch, device, flags, expected):
    monkeypatch.setattr("jax.devices", lambda: [device])
    monkeypatch.setattr(precision, "_cpu_flags", lambda: flags)
    assert precision.native_precision() == expected
