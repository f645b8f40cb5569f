"""The sparse additive regressor."""

from __future__ import annotations

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from spamtree.additive.estimator import AdditiveEstimator, check_level
from spamtree.additive.losses import LossSettings
from spamtree.additive.path import AdditivePath
from spamtree.arrays import Floats
from spamtree.inputs import Sample, read_table
from spamtree.inputs.checks import check_choice, check_number
from spamtree.inputs.schema import listing
from spamtree.inputs.targets import read_exposure, read_responses


class SparseAdditiveRegressor(RegressorMixin, AdditiveEstimator):
    """A sum of smooth functions of single columns, most of them zero.

    Given its penalties, it solves::

        minimise  (1/n) sum_i (y_i - c - sum_j f_j(x_ij))^2  +  rho sum_j ||f_j||_H  +  alpha sum_j ||f_j||_n

    where ``||f||_n`` is the root mean square over the training rows and ``||f||_H`` the kernel's norm.
    With no arguments it tunes itself, and refits the columns that it keeps where that is better.

    Parameters
    ----------
    alpha, rho : the penalties; either may be 0, and None is tuned.
    rho_ratio : instead of ``rho``, make it this multiple of ``alpha``, also along a path.
    loss : "squared", "huber", "quantile" or "poisson".
    quantile : the level for ``loss="quantile"``.
    huber_threshold : where the Huber loss turns linear; by default 1.345 robust standard deviations.
    kernel : a name or object from `spamtree.kernels`, or a callable ``k(s, t)``; for all columns, in a
        list, or in a dict by column.
    n_basis : how many of the kernel's leading directions to keep; "full" keeps all, and "auto" grows
        with the rows and with what each component needs.
    scaling : how columns are mapped to [0, 1]: "range", "quantile", or "auto", which is the range with
        ranks mixed in for skewed columns.
    refit : whether to replace the shrunken components by smoothing splines on the same columns. "auto"
        decides from the data when ``alpha`` is tuned, and is False when it is given.
    penalty_weights : factors on both penalties, by column; 0 forces a column in, and inf keeps it out.
    constraints : "increasing", "decreasing", "convex", "concave" or a list of them, by column.
    extrapolation : beyond its training range a component is "flat" or "linear".
    solver : "native", "clarabel", "ecos" or "scs".
    tol : the duality gap to stop at, over the null loss. By default 1e-8, and up to 1e-3 along a path.
    max_iter : the most rounds of solving on a working set and checking the other columns.
    selection, n_jobs, random_state, verbose : see `spamtree.model_selection`.

    Attributes
    ----------
    alpha_, rho_, n_basis_, refit_ : the settings that were used; ``selection_`` tells how they were chosen.
    objective_, duality_gap_ : of the penalised problem at those settings.
    support_ : which input columns are used.
    intercept_ : the constant c.
    feature_importances_ : each component's share of their summed variances.
    degrees_of_freedom_ : each component's effective number of parameters.
    deviance_explained_ : one minus the training loss over that of a constant.
    huber_threshold_ : the threshold that was used; None for other losses.
    """

    def __init__(
        self,
        alpha: float | None = None,
        rho: float | None = None,
        *,
        rho_ratio: float | None = None,
        loss: str = "squared",
        quantile: float = 0.5,
        huber_threshold: float | None = None,
        kernel: Any = "sobolev",
        n_basis: int | str = "auto",
        scaling: str = "auto",
        refit: bool | str = "auto",
        penalty_weights: Any = None,
        constraints: Any = None,
        extrapolation: str = "flat",
        solver: str = "native",
        tol: float | None = None,
        max_iter: int = 200,
        selection: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.loss, self.quantile, self.huber_threshold = loss, quantile, huber_threshold
        self.alpha, self.rho, self.rho_ratio, self.refit = alpha, rho, rho_ratio, refit
        self.kernel, self.n_basis, self.scaling, self.extrapolation = kernel, n_basis, scaling, extrapolation
        self.penalty_weights, self.constraints = penalty_weights, constraints
        self.solver, self.tol, self.max_iter = solver, tol, max_iter
        self.selection, self.n_jobs, self.random_state, self.verbose = (
            selection,
            n_jobs,
            random_state,
            verbose,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Fit one response, or several that share their columns. A Poisson mean is ``exposure`` times a rate.

        Weights are counts. When ``alpha`` is tuned, several responses are each put in units of their spread.
        """
        return self._fit(self._problem(X, y, sample_weight, exposure, balance=self.alpha is None))

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """The fitted mean or quantile. Without an ``exposure``, a Poisson model gives the rate."""
        table = read_table(self, X)
        return self._shaped(self._response(self._fitted.function(table), exposure))

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "observation", exposure: Any = None
    ) -> tuple[Floats, Floats]:
        """Lower and upper limits for a new ``"observation"``, or for the fitted ``"mean"`` (or quantile)."""
        check_choice(kind, "kind", ("observation", "mean"))
        table, level = read_table(self, X), check_level(level)
        noise, predictor = self._fitted.required_posterior().noise, self._fitted.function(table)
        means, errors = self._response(predictor, exposure), self._fitted.predictor_variances(table) ** 0.5
        if kind == "mean":
            width = noise.multiplier(level) * errors
            lower, upper = (self._response(predictor + side * width, exposure) for side in (-1, 1))
        elif self._fitted.link == "log":
            lower, upper = noise.count_limits(means, errors, level)
        else:
            lower, upper = means + noise.limits(errors, level)
        return self._shaped(lower), self._shaped(upper)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _response(self, predictor: Floats, exposure: Any) -> Floats:
        if exposure is not None and self._fitted.link != "log":
            raise ValueError("exposure applies to loss='poisson' alone; leave it out.")
        means, exposures = self._fitted.mean(predictor), read_exposure(exposure, len(predictor))
        return means if exposures is None else means * exposures[:, None]

    def _observed_and_fitted(self, y: Any, predictor: Floats, exposure: Any) -> tuple[Floats, Floats]:
        values, names = read_responses(y, len(predictor), several=True)
        known = self._fitted.outputs
        if len(names) != len(known) or (names != known and set(names) == set(known)):
            raise ValueError(f"y has the columns {listing(names)}, but training had {listing(known)}.")
        return values.reshape(predictor.shape), self._response(predictor, exposure)

    def _describe(self, problem: AdditivePath) -> str:
        losses = {"squared": "squared", "huber": "Huber", "poisson": "Poisson"}
        loss = losses.get(self.loss, f"{self.quantile:g} quantile")
        return f"{listing(problem.sample.response_names)}, with {loss} loss"

    def _loss_settings(self, sample: Sample) -> LossSettings:
        check_choice(self.loss, "loss", ("squared", "huber", "quantile", "poisson"))
        assert sample.y is not None
        if self.loss == "poisson" and sample.y.min() < 0:
            raise ValueError(
                f"loss='poisson' needs counts, but y goes down to {sample.y.min():g}. Use another loss."
            )
        if self.loss != "poisson" and sample.exposure is not None:
            raise ValueError(
                f"exposure applies to loss='poisson', not {self.loss!r}. Use sample_weight for weights."
            )
        quantile = check_number(self.quantile, "quantile", above=0, below=1)
        threshold = check_number(self.huber_threshold, "huber_threshold", above=0, allow=[None])
        for name, loss, unset in ("quantile", "quantile", 0.5), ("huber_threshold", "huber", None):
            if self.loss != loss and getattr(self, name) != unset:
                raise ValueError(f"{name}={getattr(self, name)!r} needs loss={loss!r}, not {self.loss!r}.")
        return LossSettings(self.loss, quantile, threshold)
