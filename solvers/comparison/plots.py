"""Time against size, and gap against time. A solver keeps its colour, and its plain program is dashed."""

from __future__ import annotations

from matplotlib.figure import Figure


def plot_time_against_size(table, path):
    """A panel for each penalty and correlation, with the runs that reached the common gap."""
    panels = table.assign(title=[_setting(row) for row in table.itertuples()]).groupby("title", sort=False)
    figure, axes = _figure(len(panels))
    for ax, (title, rows) in zip(axes, panels, strict=False):
        for method, runs in rows.dropna(subset="seconds").sort_values("cells").groupby("method"):
            ax.plot(runs["cells"], runs["seconds"], **_style(method, table))
        ax.set(title=title, xlabel="rows x columns", ylabel="seconds to the common gap")
    _save(figure, path)


def plot_gap_against_time(runs, goal, path):
    """A panel for each problem. Each point is a run from raw X at one tolerance."""
    panels = runs.groupby(["problem", "share"], sort=False)
    figure, axes = _figure(len(panels))
    for ax, ((name, share), rows) in zip(axes, panels, strict=False):
        for method, ladder in rows.groupby("method"):
            ax.plot(ladder["seconds"], ladder["gap"].clip(lower=1e-16), **_style(method, runs))
        ax.axhline(goal, color="0.6", linewidth=0.8)
        ax.set_title(f"{name}, alpha = {share:g} of the top", parse_math=False)
        ax.set(xlabel="seconds", ylabel="duality gap / null loss")
    _save(figure, path)


def _setting(row):
    return f"alpha = {row.share:g} of the top" + (
        f", correlation {row.correlation:g}" if row.correlation else ""
    )


def _style(method, table):
    solvers = list(dict.fromkeys(name.partition(",")[0] for name in table["method"]))
    solver, _, plain = method.partition(",")
    line = {"linestyle": "--", "markerfacecolor": "white"} if plain else {}
    return {"label": method, "color": f"C{solvers.index(solver)}", "marker": "o", "markersize": 4, **line}


def _figure(n_panels):
    n_across = min(n_panels, 3)
    n_down = -(-n_panels // n_across)
    figure = Figure(figsize=(4.2 * n_across + 1.6, 3.6 * n_down), layout="constrained")
    places = range(1, n_panels + 1)
    return figure, [figure.add_subplot(n_down, n_across, k, xscale="log", yscale="log") for k in places]


def _save(figure, path):
    lines = {line.get_label(): line for ax in figure.axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)
