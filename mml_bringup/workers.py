"""The worker processes of benches, searches and learning from a fleet."""

import ctypes
import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, parallel_config

from mml_core.errors import MmlError

SECONDS_TO_REACH_CLUSTER = 10
SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG of prctl(2)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and dies with it, even after `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:  # it died while this worker was starting
        os._exit(1)


@contextmanager
def workers(jobs: int, cluster: str | None = None) -> Iterator[None]:
    """Meanwhile `in_parallel` uses `jobs` processes (-1: one for each core), or a Dask cluster."""
    if cluster is None:
        with parallel_config(
            "loky",
            n_jobs=jobs,
            inner_max_num_threads=1,
            initializer=_serve,
            initargs=(os.getpid(),),
        ):
            yield
        return
    try:
        from distributed import Client

        client = Client(cluster, timeout=SECONDS_TO_REACH_CLUSTER)
    except (ImportError, OSError, ValueError) as error:
        raise MmlError(f"Cannot use the Dask cluster at {cluster}: {error}") from error
    with client, parallel_config("dask", n_jobs=-1):
        yield


def in_parallel(calls: Iterable[Any], order: str = "generator") -> Iterator[Any]:
    """The results of joblib's `delayed` calls; with "generator_unordered", as they end."""
    # Workers inherit this as they start, and so leave Ctrl-C to us from their first import.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return Parallel(return_as=order, batch_size=1)(calls)
    finally:
        signal.signal(signal.SIGINT, handler)
