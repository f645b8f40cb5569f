"""What a search found, and the curves that it saw on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.model_selection.grid import is_below
from spamtree.model_selection.protocol import Variant

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Curve:
    """A criterion along the path of one variant. Under resampling, ``sizes`` is the mean over resamples."""

    variant: Variant
    alphas: Floats
    scores: Floats
    sizes: Floats
    chosen: int
    standard_errors: Floats | None = None

    @property
    def lowest(self) -> float:
        """The best score on the curve."""
        return float(self.scores.min())


def best_curve(curves: Sequence[Curve]) -> int:
    """The position of the curve that falls lowest; of equals the first, which is the simplest variant."""
    best = 0
    for index, curve in enumerate(curves):
        if is_below(curve.lowest, curves[best].lowest):
            best = index
    return best


@dataclass(frozen=True, eq=False)
class Selection:
    """The outcome of tuning, kept on a fitted estimator as ``selection_``.

    Attributes
    ----------
    criterion : how the choice was made, in words.
    measure : what the scores are.
    alpha, variant, score : the chosen penalty, the other chosen settings, and the criterion there.
    curves : one for each variant that was tried; ``winner`` is the position of the chosen one.
    fit : the family's solution. An estimator takes it over, and leaves None here.
    frequencies : after StARS, the share of subsamples that selected each candidate, where above zero.
    fold_losses : after cross-validation, the chosen point's loss on each split.
    details : further figures of the criterion, such as a noise estimate.
    """

    criterion: str
    measure: str
    alpha: float
    score: float
    curves: Sequence[Curve] = field(repr=False)
    winner: int = field(repr=False)
    fit: Any = field(repr=False)
    frequencies: tuple[Ints, Floats] | None = field(default=None, repr=False)
    fold_losses: Floats | None = field(default=None, repr=False)
    details: Mapping[str, float] = field(default_factory=dict)

    @property
    def variant(self) -> Variant:
        return self.curves[self.winner].variant

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point visited: its variant, ``alpha``, size, score and whether it was chosen."""
        import pandas as pd

        frames = []
        for index, curve in enumerate(self.curves):
            columns = {name: [value] * len(curve.alphas) for name, value in curve.variant.items()}
            frame = pd.DataFrame(
                {**columns, "alpha": curve.alphas, "n_selected": curve.sizes, "score": curve.scores}
            )
            if curve.standard_errors is not None:
                frame["standard_error"] = curve.standard_errors
            frames.append(frame.assign(chosen=(frame.index == curve.chosen) & (index == self.winner)))
        return pd.concat(frames, ignore_index=True)

    def stability(self, candidates: Ints) -> Floats:
        """The share of subsamples that selected each of ``candidates``; NaN if none were drawn."""
        if self.frequencies is None:
            return np.full(len(candidates), np.nan)
        seen, shares = self.frequencies
        places = np.searchsorted(seen, candidates)
        return np.where(np.append(seen, -1)[places] == candidates, np.append(shares, 0.0)[places], 0.0)

    def describe(self) -> str:
        """One line that says how the model was tuned."""
        n_points = sum(len(curve.alphas) for curve in self.curves)
        settings = describe_variant({"alpha": self.alpha, **self.variant})
        return f"{self.criterion} chose {settings}" + (f" among {n_points} fits" if n_points > 1 else "")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the criterion against ``alpha``, a line for each variant, and mark the choice."""
        from spamtree.display.selection import plot_selection

        return plot_selection(self, ax)


def describe_variant(variant: Variant) -> str:
    """Settings as ``name=value`` pairs."""
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in variant.items()
    )
