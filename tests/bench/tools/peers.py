"""turm, slurmhub and TensorBoard's reader, each in an environment of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

TURM = "turm==0.17.0"
SLURMHUB = "slurmhub==1.1.0"
RUST_READER = "tensorboard-data-server==0.7.2"


def _new_python(work):
    """slurmhub needs 3.12."""
    for python in filter(shutil.which, (sys.executable, "python3.13", "python3.12")):
        check = "import sys, ensurepip; sys.exit(sys.version_info < (3, 12))"
        if not subprocess.run([python, "-c", check], capture_output=True).returncode:
            return python
    if not shutil.which("micromamba"):
        raise SystemExit("slurmhub needs Python 3.12 or later. Put one on PATH, or micromamba.")
    create = ["micromamba", "create", "-y", "-q", "-p", work / "python", "-c", "conda-forge", "python=3.12"]
    subprocess.run(create, check=True, stdout=sys.stderr)
    return work / "python" / "bin" / "python"


def install(work, requirement):
    name = requirement.partition("=")[0]
    python = _new_python(work) if requirement == SLURMHUB else sys.executable
    environment = work / name
    subprocess.run([python, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin" / "pip", "install", "-qq", requirement], check=True, stdout=sys.stderr)
    return str(environment / "bin" / name)


def rust_reader(work):
    """Its package holds the program, and puts no command in `bin`."""
    environment = Path(install(work, RUST_READER)).parents[1]
    return next(environment.glob("lib/*/site-packages/tensorboard_data_server/bin/server"))
