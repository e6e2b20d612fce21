"""Shots on dask.distributed workers."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed

from napari_fgbg.batch.shot import Outcome, Shot, finish
from napari_fgbg.errors import FgbgError

LOOPBACK = "127.0.0.1"
CORES_A_WORKER = 4
"""A shot keeps about this many busy, with decoding, flow and the network side by side."""
LOCAL_CONFIG: dict[str, object] = {
    # With no dashboard dask still opens HTTP ports, and would serve its logs and tasks there without keys.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # dask's eager trimming of the heap would slow every frame-sized allocation.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextlib.contextmanager
def connected(scheduler: str | None, workers: int | None, shots: int) -> Iterator[Client]:
    """A client of a running scheduler, or of a new cluster on this machine."""
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            count = min(workers or max(CPU_COUNT // CORES_A_WORKER, 1), shots)
            client = Client(stack.enter_context(local_cluster(count)), set_as_default=False)
        else:
            try:
                client = Client(scheduler, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise FgbgError(f"cannot reach a dask scheduler at {scheduler!r}: {error}") from None
        yield stack.enter_context(client)


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Worker processes on loopback. Throwaway TLS keys keep the machine's other users out."""
    with (
        dask.config.set(LOCAL_CONFIG),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},  # Any free port, and not 8787.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def outcomes(client: Client, shots: Sequence[Shot]) -> Iterator[tuple[Shot, Outcome]]:
    """Each shot's outcome as it comes. A dead worker's shot goes to another, which resumes it."""
    futures = {client.submit(finish, shot, pure=False): shot for shot in shots}
    suspects = []
    for future in as_completed(futures, loop=client.loop):
        if future.status == "error" and isinstance(future.exception(), KilledWorker):
            suspects.append(futures[future])
        else:
            yield futures[future], _outcome(future)
    # The scheduler blames every shot that was waiting on a worker when it died, so each gets a turn alone.
    for shot in suspects:
        yield shot, _outcome(client.submit(finish, shot, pure=False))


def _outcome(future: Future) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        return Outcome("failed", cause="its worker died again and again, perhaps for lack of memory")
    except Exception as error:
        return Outcome("failed", cause=f"{type(error).__name__}: {error}")
