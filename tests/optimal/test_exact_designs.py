import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import (
    Categorical,
    Constraint,
    Integer,
    KrigingRegressor,
    MaximinSampler,
    NonlinearRegressor,
    OptimalSampler,
    Real,
    ResponseSurface,
    Space,
    TanhNetwork,
)

LINE = [(-1, 1)]


def decay(X, a, k):
    return a * np.exp(-k * X[:, 0])


DECAY = NonlinearRegressor(decay, [1, 1])


def design(model, space, n, existing=None, **options):
    sampler = OptimalSampler(model, space=space, random_state=0, **options)
    return sampler.sample(n, existing=existing)


@parametrize_with_checks([OptimalSampler(ResponseSurface(1), effort=0.1, random_state=0)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def loss_by_definition(criterion, x, pool):
    F, G = np.vander(x, 3, increasing=True), np.vander(pool, 3, increasing=True)
    if np.linalg.matrix_rank(F) < 3:
        return np.inf
    C = np.linalg.inv(F.T @ F)
    variance = np.einsum("ij,jk,ik->i", G, C, G)
    return {
        "D": np.linalg.det(C),
        "Ds": np.linalg.det(C[1:, 1:]),
        "A": np.trace(C),
        "c": [1, 3, 9] @ C @ [1, 3, 9],
        "I": variance.mean(),
        "G": variance.max(),
        "mse": (0.09 * variance + (G @ C @ F.T @ np.exp(2 * x) - np.exp(2 * pool)) ** 2).mean(),
    }[criterion]


OPTIONS = {
    "Ds": {"subset": ["x0", 2]},
    "c": {"c": {"intercept": 1, "x0": 3, "x0^2": 9}},
    "mse": {"truth": lambda X: np.exp(2 * X[:, 0]), "noise_std": 0.3},
}


@pytest.mark.parametrize("criterion", ["D", "Ds", "A", "c", "I", "G", "mse"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("replicates", [False, True])
def test_the_optimum_of_brute_force_on_a_pool(criterion, seed, replicates):
    pool, existing = np.random.default_rng(seed).uniform(-1, 2, 9), np.array([0.3] * seed)
    options = {"criterion": criterion, "random_state": 0, **OPTIONS.get(criterion, {})}
    sampler = OptimalSampler(ResponseSurface(2), candidates=pool[:, None], **options)
    if replicates:
        found = sampler.sample(4, existing=existing[:, None]).ravel()
        subsets = itertools.combinations_with_replacement(pool, 4)
    else:
        found = pool[sampler.select(pool[:, None], 4, existing=existing[:, None])]
        subsets = itertools.combinations(pool, 4)
        assert len(set(found)) == 4
    best = min(loss_by_definition(criterion, np.append(existing, x), pool) for x in subsets)
    assert loss_by_definition(criterion, np.append(existing, found), pool) == pytest.approx(best)
    assert np.isnan(sampler.efficiency_bound_) or 0.5 < sampler.efficiency_bound_ <= 1


@given(st.floats(-4, 4), st.floats(0.5, 5))
def test_decay_is_measured_at_zero_and_one_lifetime_in_any_units(log_rate, log_range):
    rate = 10**log_rate
    model = NonlinearRegressor(decay, [1e-9, rate])
    found = design(model, [(0, 10**log_range / rate)], 4).ravel()
    np.testing.assert_allclose(found * rate, [0, 0, 1, 1], atol=2e-3)
    assert found[2] == found[3]


def test_a_far_origin_does_not_matter():
    found = design(ResponseSurface(3), [(1e9 - 1, 1e9 + 1)], 4).ravel() - 1e9
    np.testing.assert_allclose(found, [-1, -(5**-0.5), 5**-0.5, 1], atol=5e-3)


@pytest.mark.parametrize(
    ("prior", "weights", "mean_rate"),
    [
        ({"k": [0.2, 1, 5]}, None, 6.2 / 3),
        ([[1, 0.2], [1, 1], [1, 5]], None, 6.2 / 3),
        (pd.DataFrame({"k": [1, 5]}), [3, 1], 2),
        ({"k": stats.uniform(1, 3), "a": (1, 2)}, None, 2.5),
    ],
)
def test_a_prior_averages_the_log_determinant(prior, weights, mean_rate):
    # log det = 2 log t - 2 k t + constant, so the best t is 1 / E[k].
    found = design(DECAY, [(0, 10)], 2, prior=prior, prior_weights=weights)
    np.testing.assert_allclose(found.ravel(), [0, 1 / mean_rate], atol=1e-3)


def test_bias_pulls_a_line_to_the_second_moment_of_the_region():
    options = {"criterion": "mse", "truth": lambda X: X[:, 0] ** 2}
    biased = design(ResponseSurface(1), LINE, 4, noise_std=1e-3, **options)
    assert (biased**2).mean() == pytest.approx(1 / 3, abs=1e-3)  # Box and Draper 1959
    assert (np.abs(design(ResponseSurface(1), LINE, 4, noise_std=100, **options)) == 1).all()


def test_g_parts_replicates_where_that_helps():
    fine = np.linspace(-1, 1, 401)
    best = minimize_scalar(
        lambda a: loss_by_definition("G", np.array([-1, -1, -a, 0, a, 1, 1]), fine), bounds=(0, 1)
    )
    found = design(ResponseSurface(2), LINE, 7, criterion="G").ravel()
    assert loss_by_definition("G", found, fine) < 1.003 * best.fun


@pytest.mark.parametrize("criterion", ["location", "loss"])
def test_designs_for_the_best_setting(criterion):
    # a t exp(-k t) peaks at 1 / k, so these are the c-optimal design for k.
    model = NonlinearRegressor(lambda X, a, k: X[:, 0] * decay(X, a, k), [2, 0.5])
    expected = design(model, [(0, 20)], 6, criterion="c", c=[0, 1])
    np.testing.assert_allclose(design(model, [(0, 20)], 6, criterion=criterion), expected, 1e-3)


def test_the_loss_weighs_each_direction_by_its_curvature():
    def bowl(X, a, b):
        return (X[:, 0] - a) ** 2 + 9 * (X[:, 1] - b) ** 2

    # The loss is δa² + 9 δb²; the volume of the location is D.
    model, square = NonlinearRegressor(bowl, [0.2, -0.1]), [(-1, 1)] * 2
    for criterion, same in [("loss", {"criterion": "c", "c": [[1, 0], [0, 3]]}), ("location", {})]:
        found = design(model, square, 5, criterion=criterion, maximize=False)
        np.testing.assert_allclose(found, design(model, square, 5, **same), atol=1e-3)


def test_a_design_for_the_optimum_can_still_be_fitted():
    # The ideal here has two settings, for three parameters.
    sampler = OptimalSampler(
        ResponseSurface(2), criterion="location", space=LINE, prior=[[0, 1, -2]], random_state=0
    )
    assert np.linalg.cond(np.vander(sampler.sample(8).ravel(), 3)) < 30
    assert sampler.efficiency_bound_ > 0.95


def test_existing_runs_count_where_they_were_made():
    assert design(ResponseSurface(2), LINE, 2, [[0], [0], [1], [1]]).tolist() == [[-1], [-1]]
    # Clipped to the space, these runs would call for two at -1.
    assert design(ResponseSurface(1), LINE, 2, [[1], [1], [-9]]).tolist() == [[1], [1]]


def test_mixtures_get_the_simplex_lattice():
    space = Space([(0, 1)] * 3, [Constraint(low=1, high=1)])
    lattice = [x for x in itertools.product([0, 0.5, 1], repeat=3) if sum(x) == 1]
    for model in [
        ResponseSurface(2),
        ResponseSurface(2, interaction_only=True, fit_intercept=False),
    ]:
        np.testing.assert_allclose(design(model, space, 6), lattice, atol=1e-3)


def test_a_disc_gets_a_pentagon_and_its_centre():
    space = Space([(-1, 1)] * 2, [lambda X: (X**2).sum(axis=1) <= 1])
    radii = np.sort(np.linalg.norm(design(ResponseSurface(2), space, 6), axis=1))
    np.testing.assert_allclose(radii, [0, 1, 1, 1, 1, 1], atol=5e-3)


def test_constraints_and_mixed_factors():
    factors = {"a": (0, 1), "b": Real(0, 1, step=0.1), "m": Categorical(["z", "y", "x"])}
    factors |= {"n": Integer(1, 50), "load": stats.norm()}
    space = Space(factors, [Constraint({"a": 1, "b": 1}, high=1)])
    sampler = OptimalSampler(ResponseSurface(1), space=space, random_state=0)
    found = sampler.sample(20)
    assert space.contains(found).all()
    assert sampler.efficiency_bound_ > 0.97


def test_pipelines_and_scikit_learn_regressions():
    for model in [
        make_pipeline(StandardScaler(), ResponseSurface(2)),
        make_pipeline(PolynomialFeatures(2), LinearRegression()),
    ]:
        np.testing.assert_allclose(design(model, {"x": (2, 4)}, 3)["x"], [2, 3, 4], atol=1e-4)


def test_a_network_with_a_redundant_unit():
    model = TanhNetwork(2, params=[0, 1, 0, 2, 1, 0, 2])
    expected = design(TanhNetwork(1, params=[0, 2, 0, 2]), [(-3, 3)], 4)
    np.testing.assert_allclose(design(model, [(-3, 3)], 4), expected, atol=1e-3)


def test_a_clone_keeps_the_fit_and_a_pickle_the_bound():
    times = np.arange(4.0)[:, None]
    model = clone(DECAY).fit(times, decay(times, 1, 0.25))
    sampler = clone(OptimalSampler(model, space=[(0, 10)], random_state=0))
    np.testing.assert_allclose(sampler.sample(3).max(), 4, rtol=1e-3)
    bound = pickle.loads(pickle.dumps(sampler)).efficiency_bound_
    assert bound == pytest.approx(np.sqrt(8 / 9), abs=2e-4)


def kriging_loss(criterion, prior, X, region):
    if criterion == "D":
        return -np.linalg.slogdet(prior.cov(X) + prior.noise * np.eye(len(X)))[1]
    variance = prior.condition(X).variance(region)
    return variance.mean() if criterion == "I" else variance.max()


@pytest.mark.parametrize("criterion", ["I", "G", "D"])
def test_kriging_designs_beat_space_filling_ones(criterion):
    square, model = [(0, 1), (0, 100)], KrigingRegressor("matern52")
    region = np.array(list(itertools.product(np.linspace(0, 1, 31), np.linspace(0, 100, 31))))
    found = design(model, square, 10, criterion=criterion)
    rivals = [MaximinSampler(space=square, random_state=seed).sample(10) for seed in range(3)]
    own, *others = (
        kriging_loss(criterion, model.prior(square), X, region) for X in [found, *rivals]
    )
    assert own < min(others)


@pytest.mark.parametrize("criterion", ["I", "G", "D"])
def test_kriging_on_a_pool_matches_brute_force(criterion):
    pool = np.random.default_rng(0).random((9, 2))
    model = GaussianProcessRegressor(Matern(0.5), alpha=0.01, optimizer=None).fit([[0, 0]], [0])

    def loss(rows):
        X = np.vstack([[0, 0], [1, 1], pool[list(rows)]])
        if criterion == "D":
            return -np.linalg.slogdet(model.kernel_(X) + 0.01 * np.eye(5))[1]
        variance = clone(model).fit(X, np.zeros(5)).predict(pool, return_std=True)[1] ** 2
        return variance.mean() if criterion == "I" else variance.max()

    sampler = OptimalSampler(model, criterion=criterion, random_state=0)
    found = sampler.select(pool, 3, existing=[[1, 1]])
    assert loss(found) == pytest.approx(min(map(loss, itertools.combinations(range(9), 3))))


def test_many_kriging_runs_from_a_pool():
    pool, model = np.random.default_rng(0).random((300, 2)), KrigingRegressor("matern32")
    found = OptimalSampler(model, criterion="I", random_state=0).select(pool, 50)
    prior = model.prior(Space.from_data(pool))
    cov = prior.cov(pool)
    for _ in range(50):  # forward selection, each time of the row that lowers the IMSE most
        spread = np.maximum(np.diag(cov) + prior.noise, 1e-9)
        best = ((cov**2).sum(axis=0) / spread).argmax()
        cov = cov - np.outer(cov[best], cov[best]) / spread[best]
    assert len(set(found)) == 50
    assert kriging_loss("I", prior, pool[found], pool) < np.diag(cov).mean()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (NonlinearRegressor(lambda X, a, b: a * b * X[:, 0], [2, 3]), {}, "a and b are not sep"),
        (ResponseSurface(2), {"candidates": [[-1], [1]]}, r"intercept and x0\^2 are not"),
        (ResponseSurface(5), {}, "at least 6 new runs"),
        (ResponseSurface(2), {"criterion": "Z"}, "criterion must be"),
        (ResponseSurface(2), {"criterion": "Ds"}, "needs subset"),
        (ResponseSurface(2), {"subset": [1]}, "needs criterion='Ds'"),
        (ResponseSurface(2), {"criterion": "c", "c": [1]}, "weight for each"),
        (ResponseSurface(2), {"criterion": "loss"}, "fit the model"),
        (DECAY, {"criterion": "location"}, "no rounded peak"),
        (DECAY, {"prior": {"z": [1]}}, "prior names"),
        (TanhNetwork(), {}, "give params"),
        (KrigingRegressor(), {"criterion": "A"}, "takes criterion='I'"),
        (DecisionTreeRegressor(), {}, "Jacobian or a posterior"),
    ],
)
def test_errors(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        design(model, LINE, 4, **options)


@pytest.mark.parametrize("kelvin", [1, 1e-3])
def test_a_small_curved_column_is_not_taken_for_a_straight_one(kelvin):
    model = NonlinearRegressor(lambda X, a, b, c: a + b * X[:, 0] + c / X[:, 0] ** 2, [1, 1, 1])
    found = OptimalSampler(model, space=[(298 * kelvin, 2000 * kelvin)], random_state=0).sample(3)
    # The middle run is where 1 / T² is parallel to its chord.
    middle = (2 * (2000 - 298) / (298**-2 - 2000**-2)) ** (1 / 3)
    np.testing.assert_allclose(found.ravel() / kelvin, [298, middle, 2000], rtol=5e-3)


@pytest.mark.parametrize("knee", [20, 100, 130, 197, 240])
def test_a_broken_line_gets_a_run_at_its_knee(knee):
    model = NonlinearRegressor(lambda X, a, b, k: a + b * np.minimum(X[:, 0], k), [3, 0.04, knee])
    low, middle, high = OptimalSampler(model, space=[(0, 250)], random_state=0).sample(3).ravel()
    assert low == 0
    assert knee - 2 < middle <= knee < high


def test_g_sees_the_peaks_between_its_grid_points():
    def rate(X, top, k, ki):
        return top * X[:, 0] / (k * (1 + X[:, 1] / ki) + X[:, 0])

    model, space = NonlinearRegressor(rate, [1, 2, 1]), [(0, 200), (0, 100)]
    sampler = OptimalSampler(model, space=space, criterion="G", random_state=0)
    runs = model.jacobian(sampler.sample(4))
    levels = np.append(0, np.geomspace(1e-4, 1, 200))
    grid = model.jacobian(np.array(list(itertools.product(200 * levels, 100 * levels))))
    true = 3 / (grid @ np.linalg.inv(runs.T @ runs / 4) * grid).sum(axis=1).max()
    assert true > 0.75  # which the three D-optimal settings reach with one of them run twice
    assert sampler.efficiency_bound_ == pytest.approx(true, rel=0.01)
