"""Reads a server's CPU time, memory and store from outside. Linux only."""

import os
import re
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from servers import Server

QUIET_SECONDS, QUIET_MS, MOST_WAITS = 0.15, 1.0, 20


def cpu_ms(server: Server) -> float:
    """User and system time of all threads, ended ones too, of every process in the server's group."""
    nanoseconds = 0
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError):
            if os.getpgid(pid) == server.pid:
                # The id that clock_getcpuclockid(3) gives. The times in /proc move in steps of 10 ms.
                nanoseconds += time.clock_gettime_ns(~pid << 3 | 2)
    return nanoseconds / 1e6


def settled_cpu_ms(server: Server) -> float:
    """Waits until the server is idle, so that work done after a response is counted too."""
    used = cpu_ms(server)
    for _ in range(MOST_WAITS):
        time.sleep(QUIET_SECONDS)
        before, used = used, cpu_ms(server)
        if used - before < QUIET_MS:
            break
    return used


def memory_mb(server: Server, field: str) -> float:
    """`VmRSS` is the resident memory, and `VmHWM` its peak."""
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def store_bytes(server: Server) -> int:
    """The pages in use, whether they are still in the write-ahead log or not."""
    settled_cpu_ms(server)
    with closing(sqlite3.connect(f"file:{server.folder}/store.db?mode=ro", uri=True)) as store:
        pragmas = ("page_count", "freelist_count", "page_size")
        pages, free, size = (int(store.execute(f"PRAGMA {name}").fetchone()[0]) for name in pragmas)
    return (pages - free) * size
