"""A JAX function through ONNX Runtime, against the same function in JAX."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from core_jax.fused.refiner import CUES, layer_shapes, log_odds
from core_jax.runtime import Kernel, cache
from core_jax.runtime.graph import Graph, Weights
from core_jax.shape.layers import Linear, Norm, attend, chosen, convolve, filtered, gelu, perceptron


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


LAYERS = Linear(normal(512, 128) / 11, normal(512)), Linear(normal(128, 512) / 22, None)
CASES = {
    "perceptron": (lambda w, x: perceptron(w, x, gelu), LAYERS, normal(3, 50, 128)),
    "norm": (lambda w, x: w(x, 1e-2), Norm(normal(8), 2 * normal(8)), normal(5, 8)),
    "attention": (
        lambda w, x: attend(x, x[:, ::2], w, jnp.float32, w[0, :, 0]),
        normal(2, 3, 5),
        normal(2, 6, 4),
    ),
    "convolution": (lambda w, x: convolve(w, x, 2, 1), Linear(normal(6, 27), normal(6)), normal(8, 12, 3)),
    "one filter a channel": (lambda w, x: filtered(x, w, 1, 1), normal(3, 3, 1, 4), normal(7, 5, 4)),
    "axes": (
        lambda w, x: jnp.pad(x[None].swapaxes(0, 2).repeat(2, 1).T, 1) - w,
        normal(1, 1, 1, 1),
        normal(3, 1, 4),
    ),
    "table": (chosen, normal(5, 3), np.array([4, 0, 4], np.int32)),
    "choice": (lambda w, x: jnp.where(x.sum(0) > w, x.argmax(0), -1), normal(4), normal(3, 4)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_kernel_gives_what_jax_gives(case):
    function, weights, x = CASES[case]
    np.testing.assert_allclose(Kernel(function, weights)(x), jax.jit(function)(weights, x), atol=2e-5)


def test_the_refiner_gives_what_it_was_trained_to_on_any_grid():
    weights = {}
    for name, shape in layer_shapes((4, 4, 8, 8)).items():
        weights |= {name: normal(*shape) / 6, f"{name}.bias": normal(shape[-1])}
    kernel = Kernel(log_odds, weights)
    for cues in (normal(1, CUES, 32, 32), normal(1, CUES, 16, 16)):
        np.testing.assert_allclose(kernel(cues), jax.jit(log_odds)(weights, cues), atol=1e-3)


def test_large_layers_are_rounded_and_small_ones_are_not():
    function, weights, large = CASES["perceptron"]
    kernel = Kernel(function, weights, rounded=True)
    many, few = (np.std(kernel(x) - jax.jit(function)(weights, x)) for x in (large, large[:, :2]))
    assert few < 1e-5 < many < 0.03


def test_rounded_weights_cannot_overflow_the_16_bit_sums_of_avx2():
    graph = Graph(rounded=True)
    function, weights, x = CASES["perceptron"]
    leaves = jax.tree.leaves(weights)
    outputs = graph.call(jax.make_jaxpr(function)(weights, x), [*map(graph.weight, leaves), graph.input(x)])
    rounded = [array for array in Weights(leaves).of(graph.model(outputs)).values() if array.dtype == np.int8]
    assert len(rounded) == 2
    assert all(2 * 255 * np.abs(matrix.astype(int)).max() < 2**15 for matrix in rounded)


@pytest.fixture
def folder(tmp_path):
    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "compiled"))
    yield tmp_path / "compiled"
    jax.config.update("jax_compilation_cache_dir", before)


def test_a_kept_graph_serves_other_weights_without_tracing(folder, monkeypatch):
    x, other = normal(600, 128), jax.tree.map(np.negative, LAYERS)
    expected = Kernel(lambda *given: perceptron(*given), other, rounded=True)(x)
    assert not folder.exists(), "a function from elsewhere may change unseen"
    Kernel(perceptron, LAYERS, rounded=True)(x)
    monkeypatch.setattr(jax, "make_jaxpr", None)
    np.testing.assert_array_equal(Kernel(perceptron, other, rounded=True)(x), expected)


def test_each_shape_precision_and_version_of_the_code_has_its_own_graph(folder, monkeypatch):
    for rows, rounded in ((2, False), (2, False), (3, False), (2, True)):
        Kernel(perceptron, LAYERS, rounded=rounded)(normal(rows, 128))
    monkeypatch.setattr(cache, "_code", lambda: b"edited")
    Kernel(perceptron, LAYERS)(normal(2, 128))
    assert len(list(folder.glob("graph-*"))) == 4


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-9], lambda data: data[:40] + data[50:]]
)
def test_a_damaged_graph_is_written_again(folder, damage):
    expected = Kernel(perceptron, LAYERS)(normal(2, 128))
    (path,) = folder.glob("graph-*")
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(Kernel(perceptron, LAYERS)(normal(2, 128)), expected)


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file is in the way")
    x = normal(2, 128)
    np.testing.assert_allclose(Kernel(perceptron, LAYERS)(x), perceptron(LAYERS, x), atol=2e-5)


def test_a_primitive_with_no_onnx_form_is_named():
    with pytest.raises(NotImplementedError, match="cumsum"):
        Kernel(lambda _, x: jnp.cumsum(x), ())(normal(4))


def test_the_runtime_keeps_no_identifier_and_no_events_to_send(tmp_path):
    script = "from core_jax.runtime import Kernel; Kernel(lambda _, x: ~x, ())(True)"
    subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
