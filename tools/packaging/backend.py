"""The backend behind `pip install`. The C++ libraries are not on PyPI, so it builds through tools/dev."""

import os
import subprocess
from pathlib import Path
from typing import Any


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    # pip's isolation would also hide the development environment's packages from that environment's Python.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["tools/dev", "package", "--wheel-only", "--to", wheel_directory]
    return Path(subprocess.check_output(command, env=environment, text=True).splitlines()[-1]).name
