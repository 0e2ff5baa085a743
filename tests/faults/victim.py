"""`victim.py PATTERN COUNT SECONDS ARGUMENT…` is `platform-data`, killed soon after it stores a given file.

Python's audit events show each rename and each upload, so the product runs unpatched.
"""

import os
import re
import signal
import sys
import threading

from platform_data_assets.cli import main


def kill_after(pattern, count, seconds):
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        nonlocal count
        if event == "os.rename":
            written = os.fsdecode(arguments[1])
        elif event == "http.client.send" and isinstance(arguments[1], bytes) and arguments[1][:4] == b"PUT ":
            written = arguments[1].split(b" ", 2)[1].decode()
        else:
            return
        if pattern.search(written):
            count -= 1
            if count == 0:
                threading.Timer(seconds, die).start() if seconds else die()

    # Bytecode is renamed into place too, and a library may have a folder called `models`.
    sys.dont_write_bytecode = True
    sys.addaudithook(watch)


if __name__ == "__main__":
    kill_after(re.compile(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
    main(sys.argv[4:])
