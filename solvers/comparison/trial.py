"""One method on one problem, in a process of its own, so that its memory is its own and it can be stopped."""

from __future__ import annotations

import multiprocessing
import os
import resource
import sys
from dataclasses import replace
from functools import partial
from time import monotonic

from solvers.comparison.methods import CompileClock
from solvers.harness import measure
from solvers.harness.peers import ONE_THREAD
from spamtree.datasets import make_additive

LADDER = [10.0**-power for power in range(2, 13)]


def run_trial(method, problem, judge, goal, timeout):
    """The runs at ever finer tolerances up to the first whose gap is within ``goal``, and any failure."""
    os.environ.update(ONE_THREAD, RAYON_NUM_THREADS="1")  # Clarabel's threads are Rayon's.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    here, there = context.Pipe()
    process = context.Process(target=_serve, args=(there, method, problem))
    process.start()
    there.close()
    runs, deadline = [], monotonic() + timeout
    try:
        while here.poll(max(deadline - monotonic(), 0)):
            run = here.recv()
            if isinstance(run, str):
                return runs, run
            verdict = judge(run.pop("components"))
            runs.append(run | verdict)
            if runs[-1]["gap"] <= goal:
                return runs, None
            here.send("go on")
        return runs, f"timed out after {timeout:g} s"
    except EOFError:
        process.join()
        return runs, f"crashed with exit code {process.exitcode}"
    finally:
        process.kill()
        process.join()


def _serve(parent, method, problem):
    try:
        for run in _runs(method, problem):
            parent.send(run)
            parent.recv()  # Nothing is timed while the judge works.
        parent.send("gap not reached")
    except Exception as error:
        parent.send(f"failed: {' '.join(str(error).split())[:120] or type(error).__name__}")


def _runs(method, problem):
    # A small problem loads the solver and numba's kernels, which happens once in a process.
    data, clock = make_additive(40, 40), CompileClock()
    small = replace(problem, X=data.X, y=data.y, n_basis=3, alpha=1.0)
    loading = measure(partial(method.solve, small, 1e-4), repeats=1, warm_up=False).best
    baseline = _peak_megabytes()
    set_up = measure(partial(method.set_up, problem), repeats=3, budget=0.3, warm_up=False).best
    for tolerance in LADDER if method.takes_tolerance else [None]:
        clock.seconds = 0.0
        timing = measure(partial(method.solve, problem, tolerance), repeats=50, budget=0.4, warm_up=False)
        compiling = clock.seconds / sum(timing.seconds) * timing.best
        yield {
            "tolerance": tolerance,
            "seconds": timing.best,
            "set-up": set_up,
            "compile": compiling,
            "solve": max(timing.best - set_up - compiling, 0.0),
            "first call": loading,
            "peak MB": _peak_megabytes() - baseline,
            "status": timing.result.status,
            "components": timing.result.components(),
        }


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
