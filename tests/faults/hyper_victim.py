"""`hyper_victim.py VICTIM STEP SECONDS ARGUMENT…` is `platform-data`, with a kill while hyperd works.

Step 0 of a hyperd is its start, and each command is one more. The step does not return before the kill, so
the kill cannot come too late, as one from outside can: a small load takes hyperd well under a second.
"""

import itertools
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tableauhyperapi import Connection, HyperProcess

from platform_data_assets.cli import main

STRUCK = "The kill struck."


class Killer:
    def __init__(self, victim, step, seconds):
        self._victim, self._step, self._seconds = victim, step, seconds
        self._steps, self._killed = itertools.count(), set()

    def watch(self, method, starts_hyperd):
        def watched(*arguments, **options):
            if starts_hyperd:
                self._steps = itertools.count()
            if next(self._steps) != self._step or (self._killed and self._victim != "every hyperd"):
                return method(*arguments, **options)
            timer = threading.Timer(self._seconds, self._kill)
            timer.start()
            try:
                return method(*arguments, **options)
            finally:
                timer.join()

        return watched

    def _kill(self):
        self._killed.add(hyperd := self._wait_for_hyperd())
        os.write(sys.stderr.fileno(), f"{STRUCK}\n".encode())
        (psutil.Process() if self._victim == "its client" else hyperd).kill()

    def _wait_for_hyperd(self):
        while True:
            for child in set(psutil.Process().children()) - self._killed:
                # Not by its name, which it changes as soon as it has started.
                with suppress(psutil.Error):
                    if Path(child.exe()).name == "hyperd":
                        return child
            time.sleep(0.001)


if __name__ == "__main__":
    killer = Killer(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
    HyperProcess.__init__ = killer.watch(HyperProcess.__init__, starts_hyperd=True)
    Connection.execute_command = killer.watch(Connection.execute_command, starts_hyperd=False)
    main(sys.argv[4:])
