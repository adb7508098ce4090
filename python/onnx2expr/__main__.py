"""The command line, which is the native program that ships in the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "bin" / "onnx2expr", ["onnx2expr", *sys.argv[1:]])


if __name__ == "__main__":
    main()
