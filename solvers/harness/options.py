"""The options that every benchmark script takes."""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path


def make_parser(description: str | None) -> ArgumentParser:
    """A parser with ``data``, ``environments``, ``output``, ``only_ours`` and ``tiny``."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, metavar="FOLDER", help="the real tables, as CSV; without it they are skipped")
    add("--environments", type=Path, metavar="FOLDER", default="results/environments", help="for the peers")
    add("--output", type=Path, metavar="FOLDER", default="results", help="for tables and cached peer results")
    add("--only-ours", action="store_true", help="run no peer; cached peer results are still shown")
    add("--tiny", action="store_true", help="a size that only shows that the script runs")
    return parser
