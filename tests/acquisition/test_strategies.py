"""Each strategy against brute-force refitting, and what holds for every strategy."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.spatial.distance import pdist
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdoe import (
    ActiveLearner,
    AtkinsonFedorov,
    BoxHill,
    Committee,
    Constraint,
    CurvatureDensity,
    DualControl,
    ExpectedImprovement,
    KrigingRegressor,
    ModelComparison,
    NadarayaWatson,
    ResponseSurface,
    Space,
)
from skdoe.acquisition.improvement import log_expected_improvement

RNG = np.random.default_rng(0)
X, POOL = RNG.random((8, 2)), RNG.random((14, 2))
Y = np.sin(5 * X[:, 0]) + X[:, 1]


def kriging(noise=0.01):
    return KrigingRegressor("matern52", length_scale=0.4, variance=1.0, noise=noise)


def chosen(strategy, n, model=None, candidates=POOL):
    model = kriging() if model is None else model
    learner = ActiveLearner(model, strategy, space=[(0, 1)] * 2, n_initial=8, random_state=0)
    return learner.tell(X, Y).ask(n, candidates)


def variances_after(points, where=POOL):
    rows = np.vstack([X, *points])
    return kriging().fit(rows, np.append(Y, np.zeros(len(rows) - 8))).predict(where, True)[1] ** 2


def test_max_mse_and_imse_fill_a_batch_as_refitting_would():
    most_uncertain, most_useful = [], []
    for _ in range(3):
        most_uncertain.append(POOL[variances_after(most_uncertain).argmax()])
        most_useful.append(min(POOL, key=lambda x: variances_after([*most_useful, x]).mean()))
    np.testing.assert_array_equal(chosen("max_mse", 3), most_uncertain)
    np.testing.assert_array_equal(chosen("imse", 3), most_useful)


@pytest.mark.parametrize("strategy", ["entropy", "d_optimal"])
def test_entropy_finds_the_batch_of_largest_determinant(strategy):
    cov = kriging().fit(X, Y).predict(POOL, return_cov=True, include_noise=True)[1]
    best = max(combinations(range(14), 3), key=lambda rows: np.linalg.det(cov[np.ix_(rows, rows)]))
    assert set(map(tuple, chosen(strategy, 3))) == set(map(tuple, POOL[list(best)]))
    np.testing.assert_array_equal(chosen(strategy, 1), chosen("max_mse", 1))


@pytest.mark.parametrize("sign", [1, -1])
def test_expected_improvement_finds_the_peak_of_the_textbook_formula(sign):
    def improvement(rows):
        mean, std = kriging(0).fit(X, Y).predict(rows, return_std=True)
        gain = sign * mean - (sign * Y).max()
        return gain * stats.norm.cdf(gain / std) + std * stats.norm.pdf(gain / std)

    strategy, grid = ExpectedImprovement(sign > 0), np.mgrid[0:1:101j, 0:1:101j].reshape(2, -1).T
    np.testing.assert_array_equal(
        chosen(strategy, 1, kriging(0))[0], POOL[improvement(POOL).argmax()]
    )
    assert improvement(chosen(strategy, 1, kriging(0), None)) >= improvement(grid).max() * (
        1 - 1e-6
    )


def test_imse_in_a_space_is_near_the_best_on_a_grid():
    nodes = (np.mgrid[0:20, 0:20].reshape(2, -1).T + 0.5) / 20
    gains = [
        (variances_after([], nodes) - variances_after([x], nodes)).mean()
        for x in (*chosen("imse", 1, candidates=None), *nodes[::3])
    ]
    assert gains[0] > 0.99 * max(gains)


def test_log_expected_improvement_never_underflows():
    logs = log_expected_improvement(np.array([-40.0, 1, -1, -1e9]), np.array([1.0, 0, 0, 1]))
    np.testing.assert_allclose(logs, [-808.29857, 0, -np.inf, -5e17], rtol=1e-8)
    for gain in -3.0, -1.0, 0.5:
        expected = quad(lambda g, m=gain: g * stats.norm.pdf(g, m, 2), 0, np.inf)[0]
        assert np.exp(log_expected_improvement(np.array(gain), np.array(2.0))) == pytest.approx(
            expected
        )


def test_a_variance_alone_gives_a_spread_batch():
    batch = chosen("auto", 4, BayesianRidge(), np.random.default_rng(1).random((2000, 2)))
    assert min(np.linalg.norm(a - b) for a, b in combinations(batch, 2)) > 0.2


@pytest.mark.parametrize(
    ("model", "served"),
    [(BayesianRidge(), "'max_mse'.*'ei'"), (RandomForestRegressor(), "'random'")],
)
def test_an_unserved_strategy_names_those_that_are(model, served):
    with pytest.raises(ValueError, match=f"cannot serve IMSE.*{served}"):
        chosen("imse", 1, model)


MATERN = KrigingRegressor("matern52")
RIVALS = ModelComparison([("plane", ResponseSurface(1)), ("bowl", ResponseSurface(2))])
LEARNERS = {
    "imse": (MATERN, "imse"),
    "max_mse": (MATERN, "max_mse"),
    "entropy": (MATERN, "entropy"),
    "ei": (MATERN, ExpectedImprovement(False)),
    "d_optimal": (ResponseSurface(), "d_optimal"),
    "random": (MATERN, "random"),
    "committee": (ResponseSurface(), Committee(3)),
    "curvature": (NadarayaWatson(degree=1), CurvatureDensity()),
    "dual_control": (MATERN, DualControl(False)),
    "box_hill": (RIVALS, BoxHill()),
    "atkinson_fedorov": (RIVALS, AtkinsonFedorov()),
}
every = pytest.mark.parametrize("name", LEARNERS)
LINE = [(0, 1)]


def learner(name, space=LINE, **options):
    return ActiveLearner(*LEARNERS[name], space=space, random_state=0, **options)


def n_factors(name):
    return 1 if name == "curvature" else 2


def wave(x):
    return np.sin(5 * x[..., 0]) + x[..., -1] ** 2


@every
def test_twenty_runs_are_feasible(name):
    box, high = LINE * n_factors(name), n_factors(name) / 2
    space = Space(box, [Constraint(high=high)])
    runs = learner(name, space, n_initial=17, budget=20, batch_size=3).run(wave).runs_
    points = runs.iloc[:, : len(box)].to_numpy()
    assert len(points) == 20
    assert points.min() >= 0
    assert points.sum(axis=1).max() <= high + 1e-9


def test_an_empty_region_is_an_error_before_any_run():
    calls = []
    with pytest.raises(ValueError, match="empty"):
        learner("imse", Space(LINE * 2, [lambda X: X.sum(axis=1) <= -1])).run(calls.append)
    assert not calls


@every
def test_a_normal_factor_gives_finite_runs(name):
    campaign = learner(name, [stats.norm()], n_initial=6, budget=10, batch_size=2)
    runs = campaign.run(lambda x: np.exp(-x[0])).runs_
    assert list(runs.status) == ["done"] * 10
    assert runs.x0.abs().max() < 4


@every
def test_the_next_runs_do_not_depend_on_units(name):
    plain, *others = (
        learner(name, n_initial=8).tell(X[:, :1], unit * wave(X[:, :1]) + origin).ask(2)
        for unit, origin in [(1, 0), (1e6, 1e9), (1e-6, 0)]
    )
    np.testing.assert_allclose(others, [plain, plain], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "random"])
@pytest.mark.parametrize(("rows", "y"), [([[1], [2]], [0, 0]), ([[1]], [3])])
def test_degenerate_data_lead_to_a_distant_run(name, rows, y):
    assert learner(name, [(0, 4)], n_initial=1).tell(rows, y).ask()[0, 0] > 3


@pytest.mark.parametrize("name", ["imse", "max_mse", "entropy", "committee", "curvature"])
def test_exploring_strategies_spread_pending_runs(name):
    told = np.array([[0], [0.1], [0.9], [1]])
    campaign = learner(name, n_initial=4).tell(told, np.sin(6 * told[:, 0]))
    assert pdist(np.vstack([told, campaign.ask(4), campaign.ask(4)])).min() > 0.02


@every
def test_a_pool_gives_each_row_once_and_is_then_spent(name):
    pool, campaign = np.random.default_rng(1).random((16, 1)), learner(name, None)
    for _ in range(4):
        rows = campaign.ask(4, pool)
        campaign.tell(rows, wave(rows))
    assert sorted(campaign.runs_.x0) == sorted(pool[:, 0])
    with pytest.raises(ValueError, match="pool is spent"):
        campaign.ask(1, pool)


@every
def test_failures_are_recorded_left_out_and_avoided(name):
    campaign = learner(name, n_initial=10, budget=18, batch_size=2)
    runs = campaign.run(lambda x: np.nan if x[0] > 0.8 else (x[0] - 0.3) ** 2).runs_
    assert list(runs.status == "failed") == list(runs.x0 > 0.8)
    assert (runs.status[:10] == "failed").any()
    assert (runs.status[10:] == "failed").sum() <= 3
    assert campaign.predict([[0.5]]) == pytest.approx(0.04, abs=5e-3)


@every
def test_a_resumed_campaign_equals_an_unbroken_one(name, tmp_path):
    learner(name, n_initial=6, budget=7).open_journal(tmp_path / "runs.csv").run(wave)
    resumed, calls = learner(name, n_initial=6, budget=9).open_journal(tmp_path / "runs.csv"), []
    resumed.run(lambda x: calls.append(x) or wave(x))
    assert len(calls) == 2
    assert resumed.runs_.equals(learner(name, n_initial=6, budget=9).run(wave).runs_)


@every
def test_a_pipeline_that_picks_columns_by_name_is_served_and_its_errors_are_raised(name):
    def around(columns):
        steps = make_column_transformer((StandardScaler(), columns)), LEARNERS[name][0]
        campaign = learner(name, {"heat": (0, 1)}, n_initial=8, budget=10, batch_size=2)
        return campaign.set_params(estimator=make_pipeline(*steps))

    campaign = around(["heat"]).run(lambda heat: heat**2)
    assert list(campaign.runs_.status) == ["done"] * 10
    assert campaign.predict({"heat": 0.5}) == pytest.approx(0.25, abs=0.01)
    with pytest.raises(ValueError, match=r"not (a column|columns) of the dataframe"):
        around(["haet"]).run(lambda heat: heat**2)
