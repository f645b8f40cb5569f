import matplotlib.pyplot as plt
import pandas as pd

from spamtree.display.summary import Summary
from spamtree.display.text import plain


def test_text_is_aligned():
    table = pd.DataFrame({"share": [0.123456, 1.0], "shape": ["up", "flat"]}, pd.Index(["a", "bb"], name="x"))
    assert repr(Summary("Model", {"rows": 12_000, "gap": 1e-9}, table)).splitlines() == [
        "Model",
        "=====",
        "rows  12,000",
        "gap   1e-09",
        "",
        "x    share  shape",
        "a   0.1235  up",
        "bb       1  flat",
    ]


def test_users_text_is_escaped_in_html():
    html = Summary("<b>", {"<b>": "<b>"}, pd.DataFrame({"<b>": ["<b>"]}, index=["<b>"]))._repr_html_()
    assert "<b>" not in html
    assert html.count("&lt;b&gt;") == 6


def test_a_long_table_says_what_is_left_out():
    assert repr(Summary("Model", {}, pd.DataFrame({"k": range(100)}))).endswith(
        "59\n... and 40 more in .table"
    )


def test_dollars_are_drawn_as_written():
    name = r"$\no_such_symbol$ and $x$"
    figure = plt.figure()
    widths = [
        text.get_window_extent().width
        for text in (figure.text(0, 0, plain(name)), figure.text(0, 0, name, parse_math=False))
    ]
    assert widths[0] == widths[1]
