"""From the hardware options to a backend and a number of threads."""

from gpu_gp.api.options import Hardware
from gpu_gp.backends.base import Backend
from gpu_gp.backends.choice import choose_backend
from gpu_gp.native.machine import usable_cores


def acquire(hardware: Hardware, cases: int) -> tuple[Backend, int]:
    threads = min(hardware.threads or usable_cores(), usable_cores())
    return choose_backend(hardware.backend, threads, hardware.device, cases), threads
