"""The peers' environments, made on demand from PyPI and conda-forge."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

_COMMON = ["pandas", "scikit-learn"]  # for the harness itself
PYPI = {
    "adelie": ["adelie==1.1.52", "numpy<2", *_COMMON],
    "peers": ["pyhuge==2.0.1", "cubist", "interpret-core", "lightgbm", *_COMMON],
}
CONDA_FORGE = {"r": ["r-base", "r-cubist", "r-earth", "r-grpreg", "r-huge", "r-mgcv"]}


class Unavailable(Exception):
    """An environment could not be made."""


def interpreter(name: str, folder: Path) -> Path:
    """The program that runs scripts in the named environment, which is made first if it is not there."""
    home = folder.absolute() / name
    program = home / "bin" / ("Rscript" if name in CONDA_FORGE else "python")
    if program.exists():
        return program
    if home.exists():
        raise Unavailable(f"{home} exists but has no {program.name}; move it away")
    print(f"Setting up {home}", flush=True)
    try:
        for command in _commands(name, home):
            subprocess.run(command, check=True, capture_output=True, text=True)
    except BaseException as error:
        shutil.rmtree(home, ignore_errors=True)  # half an environment would pass for a whole one next time
        if isinstance(error, subprocess.CalledProcessError):
            raise Unavailable(" ".join(error.stderr.strip().splitlines()[-2:])) from error
        raise
    return program


def _commands(name: str, home: Path) -> list[list[str]]:
    if name in PYPI:
        install = [str(home / "bin" / "python"), "-m", "pip", "install", *PYPI[name]]
        return [[sys.executable, "-m", "venv", str(home)], install]
    if shutil.which("micromamba") is None:
        raise Unavailable("R comes from conda-forge, and micromamba is not on the PATH")
    return [["micromamba", "create", "-y", "-p", str(home), "-c", "conda-forge", *CONDA_FORGE[name]]]
