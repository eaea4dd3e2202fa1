"""Runs a command on a pseudo-terminal, and shows what it writes with each erasure spelled out.

With --until TEXT it ends the command once that has appeared.
"""

import argparse
import contextlib
import os
import pty
import subprocess

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--until")
parser.add_argument("command", nargs=argparse.REMAINDER)
options = parser.parse_args()

screen, terminal = pty.openpty()
with subprocess.Popen(options.command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
    os.close(terminal)
    written = b""
    with contextlib.suppress(OSError):  # How Linux says that the terminal has closed.
        while chunk := os.read(screen, 4096):
            written += chunk
            if options.until and options.until.encode() in written:
                process.terminate()
print(written.decode(errors="replace").replace("\r\033[K", "\n<erased>"))
