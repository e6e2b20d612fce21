"""Graphs on disk, beside JAX's compiled code, so that a later process need not trace them again."""

from __future__ import annotations

import contextlib
import functools
import gzip
import hashlib
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path

import jax

PACKAGE = Path(__file__).parents[1]


def kept(signature: str, write: Callable[[], bytes]) -> bytes:
    """What `write` gives, which must follow from the signature and this package's code alone."""
    if not (folder := jax.config.jax_compilation_cache_dir):
        return write()
    path = Path(folder) / f"graph-{hashlib.sha256(_code() + signature.encode()).hexdigest()}"
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if model := gzip.decompress(path.read_bytes()):
            return model
    model, draft = write(), path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(gzip.compress(model, 1))
        draft.replace(path)
    return model


@functools.cache
def _code() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).digest()
