"""A JAX function with fixed weights, as an ONNX Runtime session for each shape of its arguments."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import onnxruntime

from core_jax.contracts.lookahead import cores
from core_jax.runtime.cache import PACKAGE, kept
from core_jax.runtime.graph import Graph, Weights

MOST_THREADS = 8

onnxruntime.disable_telemetry_events()
# All sessions share one pool of scratch memory.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


class Kernel:
    """`function(weights, *arguments)` on the CPU, with NumPy arrays in and out. Threads may share it.

    The function gives an array or a flat tuple of several, and the kernel gives an array or a list.

    Parameters
    ----------
    rounded
        Whether large dense layers multiply 8-bit integers.
    threads
        How many one call may use; 0 for all the cores, up to eight.
    """

    def __init__(
        self, function: Callable[..., Any], weights: Any, *, rounded: bool = False, threads: int = 0
    ) -> None:
        self._function, self._weights, self._threads = function, weights, threads
        self._rounded, self._arrays = rounded, Weights(jax.tree.leaves(weights))
        self._sessions: dict[Any, onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        arrays = [np.asarray(leaf) for leaf in leaves]
        key = structure, *((array.shape, array.dtype) for array in arrays)
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = self._built(jax.tree.unflatten(structure, arrays))
            session = self._sessions[key]
        results = session.run(None, {f"input{index}": array for index, array in enumerate(arrays)})
        return results if len(results) > 1 else results[0]

    def _model(self, arguments: tuple[Any, ...]) -> bytes:
        def written() -> bytes:
            graph, traced = Graph(rounded=self._rounded), jax.make_jaxpr(function)(self._weights, *arguments)
            weights, inputs = (
                map(graph.weight, jax.tree.leaves(self._weights)),
                map(graph.input, jax.tree.leaves(arguments)),
            )
            return graph.model(graph.call(traced, [*weights, *inputs]))

        function = self._function
        if function.__module__.split(".")[0] != PACKAGE.name:
            return written()
        leaves, structure = jax.tree.flatten((self._weights, arguments))
        forms = [(leaf.shape, leaf.dtype.str) for leaf in leaves]
        return kept(
            repr((function.__module__, function.__qualname__, self._rounded, structure, forms)), written
        )

    def _built(self, arguments: tuple[Any, ...]) -> onnxruntime.InferenceSession:
        model = self._model(arguments)
        arrays = self._arrays.of(model)
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads or min(cores(), MOST_THREADS)
        options.log_severity_level = 3
        # Other work shares the cores, so idle threads sleep, and busy ones take small pieces.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.dynamic_block_base", "4")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_external_initializers(list(arrays), values)
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        # The session may go on reading the arrays where they lie.
        session.weights = arrays, values
        return session
