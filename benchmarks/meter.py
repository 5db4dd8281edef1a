"""Runs a command, then prints what it cost on a last line.

Linux counts a parent's peak memory as its child's, so the parent must be small, like this one.
"""

import json
import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
wall = time.perf_counter() - started
print(
    "\n"
    + json.dumps(
        [
            os.waitstatus_to_exitcode(status),
            wall,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / 1024,
        ]
    ),
    end="",
)
