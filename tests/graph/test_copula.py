import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spamtree import CopulaGraphicalModel
from spamtree.datasets.graphs import make_graph, make_nonparanormal
from spamtree.graph.correlation import CORRELATIONS
from spamtree.model_selection import StARS, fit_path

DATA = make_graph(600, 16, transform="identity")


@pytest.fixture(scope="module")
def survey():
    Z = DATA.X
    frame = pd.DataFrame(Z, columns=[f"item {j}" for j in range(16)])
    frame["item 0"] = pd.cut(Z[:, 0], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    frame["item 1"] = pd.array(Z[:, 1] > 0, dtype="boolean")
    frame["item 2"] = pd.array(Z[:, 2].round(), dtype="Int64")
    frame["item 3"] = np.where(Z[:, 3] > 0, "yes", "no")
    frame["item 4"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((1e6 * Z[:, 4]).round(), "s")
    frame.iloc[::7, :3] = None
    return frame


@pytest.mark.parametrize("method", ["neighborhood", "glasso"])
@pytest.mark.parametrize("kind", CORRELATIONS[:3])
def test_increasing_maps_change_nothing(kind, method):
    model = CopulaGraphicalModel(method=method, correlation=kind)
    expected = model.fit(DATA.X).precision_
    warped = np.column_stack([np.exp(3 * DATA.X[:, :8]), DATA.X[:, 8:] ** 3])
    warped[warped[:, 0].argmax(), 0] = 1e300
    assert_array_equal(model.fit(warped).precision_, expected)


@pytest.mark.parametrize("structure", ["random", "hub", "band", "scale_free"])
def test_the_default_is_near_the_best_point_of_the_path(structure):
    data = make_graph(500, 150, structure=structure)
    best = max(
        data.f1(model.adjacency_)
        for model in fit_path(CopulaGraphicalModel(), data.X, n_alphas=20, min_ratio=0.25)
    )
    assert data.f1(CopulaGraphicalModel().fit(data.X).adjacency_) >= best - 0.02


def test_the_default_keeps_weak_edges_in_a_small_sample():
    runs = [make_graph(100, 200, random_state=seed) for seed in range(3)]
    paths = [fit_path(CopulaGraphicalModel(), data.X, n_alphas=12, min_ratio=0.4) for data in runs]
    best = [max(data.f1(model.adjacency_) for model in path) for data, path in zip(runs, paths, strict=True)]
    chosen = [data.f1(CopulaGraphicalModel().fit(data.X).adjacency_) for data in runs]
    assert np.mean(chosen) >= np.mean(best) - 0.04


def test_the_copula_beats_pearson_on_the_published_simulation():
    data = make_nonparanormal(1000)
    errors = [
        sum(data.errors(CopulaGraphicalModel(correlation=c).fit(data.X).adjacency_)) for c in CORRELATIONS
    ]
    assert max(errors[:3]) <= 1 < 5 < errors[3]


@pytest.mark.parametrize("shape", [(3, 5), (200, 5), (70, 400)])
def test_noise_is_usually_empty(shape):
    tables = [np.random.default_rng(seed).random(shape) for seed in range(10)]
    assert sum(CopulaGraphicalModel().fit(X).adjacency_.any() for X in tables) <= 2


def test_rare_items_do_not_win_edges_by_noise():
    rare = np.random.default_rng(0).random((600, 20)) < 0.03
    X = np.column_stack([DATA.X, rare])
    model = CopulaGraphicalModel().fit(X)
    assert model.adjacency_[16:].sum() <= 1
    assert DATA.f1(model.adjacency_[:16, :16]) > 0.9
    assert CopulaGraphicalModel(model.alpha_, penalty_weights=1).fit(X).adjacency_[16:].sum() > 20


@pytest.mark.parametrize("selection", ["ebic", "stars", "cv"])
@pytest.mark.parametrize("kind", CORRELATIONS)
def test_every_criterion_works_with_every_correlation(kind, selection):
    data = make_graph(500, 24, structure="hub", transform="identity")
    assert data.f1(CopulaGraphicalModel(correlation=kind, selection=selection).fit(data.X).adjacency_) > 0.75


@pytest.mark.parametrize("method", ["neighborhood", "glasso"])
@pytest.mark.parametrize("selection", ["auto", "stars", "cv"])
@pytest.mark.parametrize("kind", ["kendall", "spearman"])
def test_small_indefinite_problems_complete(kind, selection, method):
    X = make_graph(20, 50).X if kind == "kendall" else make_graph(43, 37).X
    X[:, 0] = np.arange(len(X)) < 2
    model = CopulaGraphicalModel(method=method, correlation=kind, selection=selection).fit(X)
    assert np.linalg.eigvalsh(model.precision_)[0] > 0


def test_stars_hardly_depends_on_the_grid():
    X = make_graph(300, 60).X
    coarse, fine = (CopulaGraphicalModel(selection=StARS(n_alphas=k)).fit(X) for k in (20, 100))
    assert (coarse.adjacency_ ^ fine.adjacency_).sum() <= 0.05 * fine.adjacency_.sum()
    table = fine.edge_table()
    assert table["stability"].head(10).mean() > table["stability"].tail(10).mean() > 0


@pytest.mark.parametrize("selection", ["auto", "cv"])
def test_a_survey_is_read_as_it_comes(survey, selection):
    model = CopulaGraphicalModel(selection=selection).fit(survey)
    assert_array_equal(np.flatnonzero(model.ordinal_), [0, 1, 2, 3])
    assert DATA.f1(model.adjacency_) > 0.8
    assert list(model.partial_correlations().index) == list(survey.columns)


def test_edges_can_be_forced_by_name(survey):
    plain = CopulaGraphicalModel().fit(survey)
    strongest = tuple(plain.edge_table().iloc[0, :2])
    absent = ("item 0", survey.columns[1:][~plain.adjacency_[0, 1:]][0])
    graph = CopulaGraphicalModel(penalty_weights={strongest: np.inf, absent: 0}).fit(survey).to_networkx()
    assert graph.has_edge(*absent)
    assert not graph.has_edge(*strongest)


def test_transform_gives_normal_scores_that_stay_finite():
    X = np.exp(DATA.X)
    model = CopulaGraphicalModel(0.2).fit(X)
    scores = model.transform(X)
    assert_allclose(np.corrcoef(scores.T), model.correlation_, atol=1e-12)
    extremes = model.transform(np.array([[-1e300] * 16, [1e300] * 16]))
    assert_allclose(extremes, [scores.min(axis=0), scores.max(axis=0)])


def test_transform_keeps_known_gaps_and_averages_new_ones(survey):
    model = CopulaGraphicalModel(0.2).fit(survey).set_output(transform="pandas")
    assert model.transform(survey).isna().equals(survey.isna())
    with pytest.warns(UserWarning, match="item 9"):
        assert (model.transform(survey.assign(**{"item 9": np.nan}))["item 9"] == 0).all()


@pytest.mark.parametrize("kind", ["normal_scores", "pearson"])
def test_score_is_the_gaussian_log_likelihood_of_the_scores(kind):
    model = CopulaGraphicalModel(method="glasso", correlation=kind).fit(DATA.X[:400])
    expected = stats.multivariate_normal(cov=model.covariance_).logpdf(model.transform(DATA.X[400:]))
    assert model.score(DATA.X[400:]) == pytest.approx(expected.mean())
    assert model.score(DATA.X[400:401]) == pytest.approx(expected[0])


def test_a_sample_has_the_fitted_correlations_and_the_training_marginals():
    X = np.exp(DATA.X)
    model = CopulaGraphicalModel().fit(X)
    drawn = model.sample(30_000)
    assert_allclose(2 * np.sin(np.pi / 6 * stats.spearmanr(drawn).statistic), model.covariance_, atol=0.025)
    assert stats.ks_2samp(drawn[:, 0], X[:, 0]).statistic < 0.015
    assert_array_equal(model.sample(5, random_state=3), model.sample(5, random_state=3))


def test_a_sample_of_a_frame_can_be_fitted_again(survey):
    model = CopulaGraphicalModel().fit(survey)
    drawn = model.sample(20_000)
    assert drawn["item 0"].dtype == survey["item 0"].dtype
    assert drawn["item 4"].dtype.kind == "M"
    assert_allclose(CopulaGraphicalModel(1.0).fit(drawn).correlation_, model.covariance_, atol=0.04)


def test_grid_search_in_a_pipeline_prefers_a_graph_to_none():
    pipeline = make_pipeline(StandardScaler(), CopulaGraphicalModel())
    search = GridSearchCV(pipeline, {"copulagraphicalmodel__alpha": [0.9, 0.12]}, cv=3).fit(DATA.X)
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "mb"}, "method"),
        ({"correlation": "tau"}, "correlation"),
        ({"alpha": -1}, "alpha"),
        ({"ordinal": "x0"}, "ordinal"),
        ({"ordinal": ["nope"]}, "nope"),
        ({"penalty_weights": np.ones(3)}, "16 x 16"),
        ({"penalty_weights": np.triu(np.ones((16, 16)))}, "symmetric"),
        ({"penalty_weights": {("x0", "x1"): -1}}, ">= 0"),
        ({"penalty_weights": {"x0": 0}}, "pair of columns"),
    ],
)
def test_bad_arguments_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        CopulaGraphicalModel(**settings).fit(DATA.X)


def test_an_unordered_factor_is_refused_by_name(survey):
    with pytest.raises(ValueError, match=r"'colour'.*ordered"):
        CopulaGraphicalModel().fit(survey.assign(colour=["red", "green", "blue"] * 200))
