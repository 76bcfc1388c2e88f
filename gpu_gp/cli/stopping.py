"""Telling the user that a signal was heard, while a step that cannot be cut short ends.

Python runs a signal handler only between the main thread's calls, and one call into the compiler
can take seconds. It writes to the wakeup socket at once, so another thread listens there.
"""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 0.5  # seconds; a quicker stop needs no notice


@contextmanager
def acknowledging_signals() -> Iterator[None]:
    """Print a notice if the work inside goes on after Ctrl-C or SIGTERM."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (reader, writer), has_ended = socket.socketpair(), threading.Event()
    writer.setblocking(False)
    listener = threading.Thread(target=_listen, args=[reader, has_ended], daemon=True)
    with reader, writer:
        listener.start()
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            has_ended.set()
            writer.shutdown(socket.SHUT_WR)
            listener.join()


def _listen(reader: socket.socket, has_ended: threading.Event) -> None:
    while received := reader.recv(1):
        if received[0] in (signal.SIGINT, signal.SIGTERM):
            if not has_ended.wait(PATIENCE):
                logging.getLogger(__name__).info("Stopping as soon as this step ends.")
            return
