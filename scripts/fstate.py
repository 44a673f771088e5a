#!/usr/bin/env python3
"""Runs fstate where there is no POSIX shell. It must parse on Python 2.7, to refuse it."""

import os
import sys

if sys.version_info < (3, 8):
    if "_FSTATE_TOO_OLD" in os.environ:  # the shell wrapper has other Pythons to try
        sys.exit(int(os.environ["_FSTATE_TOO_OLD"]))
    sys.stderr.write("ERROR: fstate needs Python 3.8 or newer; install one, and run this with it\n")
    sys.exit(2)

if __name__ == "__main__":
    # Ahead of this folder, or the import would find this very file.
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
    from fstate import main

    sys.exit(main())
