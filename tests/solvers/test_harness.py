import sys

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from solvers.harness import Peers, Report, environments, make_parser
from solvers.harness.exchange import read_values, write_values


def test_values_survive_the_exchange(tmp_path):
    frame = pd.DataFrame({"a": [0.5, np.nan], "b": ["x", "y"]})
    write_values(tmp_path, {"cube": np.arange(24).reshape(2, 3, 4), "count": 3, "word": "é", "frame": frame})
    values = read_values(tmp_path)
    assert_array_equal(values["cube"], np.arange(24).reshape(2, 3, 4))
    assert (values["count"], values["word"]) == (3, "é")
    assert values["frame"].equals(frame)


def test_a_peer_that_cannot_be_set_up_is_skipped_once(tmp_path, monkeypatch, capsys):
    failing = [sys.executable, "-c", "import os, sys; os.mkdir(sys.argv[1]); sys.exit('no such package')"]
    monkeypatch.setattr(environments, "_commands", lambda name, home: [[*failing, str(home)]])
    peers = Peers(make_parser("").parse_args([f"--environments={tmp_path}", f"--output={tmp_path}"]))
    assert peers.run("r", "grpreg_mcp.R") == peers.cached("r", "grpreg_mcp.R") == {}
    assert capsys.readouterr().out.count("no such package") == 1
    assert not (tmp_path / "r").exists()


def test_a_report_shows_what_was_not_run(tmp_path):
    report = Report("times", tmp_path)
    report.add(case="a|b", ours=0.12345)
    report.add(case="c", ours=1234.5678, peer=2)
    assert (tmp_path / "times.md").read_text().splitlines()[2:] == [
        r"| a\|b | 0.123 | - |",
        "| c | 1,235 | 2 |",
    ]
