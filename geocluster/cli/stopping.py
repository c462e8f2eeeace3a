"""Let the program that started a job stop it cleanly. On Windows it has no Ctrl-C to send."""

import os
import signal
import threading
import time
from _thread import interrupt_main
from pathlib import Path

_POLL_SECONDS = 0.1


def watch_stop_file() -> None:
    """Act as on Ctrl-C once the file that GEOCLUSTER_STOP_FILE names exists."""
    if not (name := os.environ.get("GEOCLUSTER_STOP_FILE")):
        return

    def watch() -> None:
        while not Path(name).exists():
            time.sleep(_POLL_SECONDS)
        interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with Ctrl-C ignored.
    threading.Thread(target=watch, daemon=True).start()
