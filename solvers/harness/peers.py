"""Running a script of solvers/peers in its own environment."""

from __future__ import annotations

import os
import subprocess
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Memory

from solvers.harness.environments import Unavailable, interpreter
from solvers.harness.exchange import read_values, write_values

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "solvers" / "peers"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Peers:
    """Runs peers on one thread. One that cannot be set up is named once, and its results are empty.

    Inputs and results are numbers, arrays, strings and data frames, by name. A script measures its own time,
    so that neither starting it nor passing the data counts.
    """

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._stored = Memory(options.output / "cache", verbose=0).cache(_execute, ignore=["program"])
        self._skipped: set[str] = set()

    def run(self, environment: str, script: str, /, **inputs: Any) -> dict[str, Any]:
        """What the script returns, in the environment "adelie", "peers" or "r"."""
        program = self._program(environment, script)
        return {} if program is None else _execute(program, script, inputs)

    def cached(self, environment: str, script: str, /, **inputs: Any) -> dict[str, Any]:
        """As ``run``, but kept on disk until the script or its inputs change."""
        text = (SCRIPTS / script).read_text(encoding="utf-8")
        if self._stored.check_call_in_cache(None, script, inputs, text):
            return self._stored(None, script, inputs, text)
        program = self._program(environment, script)
        return {} if program is None else self._stored(program, script, inputs, text)

    def _program(self, environment: str, script: str) -> Path | None:
        if self._options.only_ours or environment in self._skipped:
            return None
        try:
            return interpreter(environment, self._options.environments)
        except Unavailable as reason:
            self._skipped.add(environment)
            print(f"Skipped: {script} and all else in the environment {environment!r}: {reason}", flush=True)
            return None


def _execute(program: Path, script: str, inputs: dict[str, Any], version: str = "") -> dict[str, Any]:
    """Run the script. ``version`` serves only to tell cached results apart."""
    target = [SCRIPTS / script] if script.endswith(".R") else ["-m", f"solvers.peers.{Path(script).stem}"]
    with TemporaryDirectory() as sent, TemporaryDirectory() as received:
        write_values(Path(sent), inputs)
        subprocess.run([program, *target, sent, received], check=True, cwd=ROOT, env=os.environ | ONE_THREAD)
        return read_values(Path(received))
