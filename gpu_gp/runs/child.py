"""The entry points of a local worker process, quick to import so that all can start at once."""

import gc
import os
import signal
import threading
import time
from typing import Any

_kept: dict[str, Any] = {}


def start(parent: int, stop: Any, content: bytes) -> None:
    """Set up a worker: keep the payload, ignore signals, and exit when the parent does."""
    for number in signal.SIGINT, signal.SIGTERM:  # the parent gets them too, and sets `stop`
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    gc.set_threshold(20_000)
    from gpu_gp.runs.workers import Payload

    _kept.update(payload=Payload(content), stop=stop)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def gpu_fault() -> str | None:
    """Say why this process cannot use its GPU, if it cannot."""
    from gpu_gp.backends.choice import cuda_backend
    from gpu_gp.backends.driver import NoGpu

    try:
        cuda_backend(None)
    except NoGpu as reason:
        return str(reason)
    return None


def work(batch: Any, threads: int) -> Any:
    """Advance a batch of runs by a time slice each."""
    from gpu_gp.runs import workers

    return workers.work(_kept["payload"], batch, _kept["stop"], threads=threads)
