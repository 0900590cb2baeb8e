"""The `ioquery` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Undo Python's settings. It ignores SIGPIPE too, as does any Rust program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    sys.exit(_native.main(["ioquery", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
