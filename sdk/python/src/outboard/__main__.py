"""`outboard` and `python -m outboard`: the binary's own commands."""

import os
import sys

from ._engine import binary


def main() -> None:
    os.execv(binary(), ["outboard", *sys.argv[1:]])


if __name__ == "__main__":
    main()
