"""Usage: interrupt.py SIGNAL IDS COMMAND...

Runs the command, sends it the signal once a child has written to IDS, and prints its exit status.
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

name, ids, *command = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
    while process.poll() is None and not (Path(ids).exists() and Path(ids).read_text()):
        time.sleep(0.01)
    process.send_signal(signal.Signals[name])
    # The processes that clean up hold the pipe too, so this waits for them.
    print(process.communicate()[1], "status", process.returncode)
