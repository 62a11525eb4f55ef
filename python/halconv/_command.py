"""The `halconv` script. The command itself is native, and lies beside the kernels' library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("halconv"), sys.argv)
