"""Run every family beside its peers, and gather the tables in one Markdown file.

The peers' environments are made on first use; a peer that cannot be set up is named and skipped. The full run
takes hours. Each family's scripts can also be run alone, and have options for a single case.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from time import time

from solvers.harness import make_parser

FOLDER = Path(__file__).parent
FAMILIES = ("additive", "tree", "graph")


def scripts(family):
    """A family's benchmarks are the scripts whose names begin with its own."""
    paths = sorted(FOLDER.glob(f"{family}*.py"))
    return [path.stem for path in paths if '__name__ == "__main__"' in path.read_text(encoding="utf-8")]


def shared_arguments(options):
    folders = {name: getattr(options, name) for name in ("data", "environments", "output")}
    switches = {"--tiny": options.tiny, "--only-ours": options.only_ours}
    arguments = [f"--{name}={folder.absolute()}" for name, folder in folders.items() if folder is not None]
    return arguments + [switch for switch, chosen in switches.items() if chosen]


def run(script, arguments):
    """Show a script's output as it comes. Return whether it finished, and what it said that it skipped."""
    command = [sys.executable, "-u", "-m", f"solvers.{script}", *arguments]
    skipped = []
    with subprocess.Popen(command, cwd=FOLDER.parent, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if line.startswith("Skipped"):
                skipped.append(f"{script}: {line.strip()}")
    return process.returncode == 0, skipped


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    options = parser.parse_args()
    start, notes, failed = time(), [], []
    for script in (script for family in options.families for script in scripts(family)):
        print(f"== {script}", flush=True)
        finished, skipped = run(script, shared_arguments(options))
        notes += skipped
        if not finished:
            failed.append(f"{script}: failed")
    options.output.mkdir(parents=True, exist_ok=True)
    tables = [path for path in sorted(options.output.glob("*.md")) if path.stat().st_mtime >= start]
    sections = [f"## {path.stem}\n\n{path.read_text(encoding='utf-8')}" for path in tables]
    remarks = "".join(f"- {note}\n" for note in notes + failed)
    report = options.output / "peers_report.md"
    report.write_text("\n".join(["# spamtree beside its peers\n", remarks, *sections]), encoding="utf-8")
    print(f"\n{remarks}Wrote {report}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
