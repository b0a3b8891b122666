import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import AnovaGPRegressor, Constraint, LatinHypercubeSampler, SensitivitySelector, Space
from skdoe.datasets import ishigami

X = np.random.default_rng(0).random((200, 3))


@parametrize_with_checks([SensitivitySelector(LinearRegression(), n_samples=64)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_input_that_only_interacts_is_kept():
    space = {f"x{j}": (-np.pi, np.pi) for j in range(1, 6)}
    frame = LatinHypercubeSampler(120, space=space, random_state=0).sample()
    selector = SensitivitySelector().set_output(transform="pandas")
    assert list(selector.fit_transform(frame, ishigami(frame))) == ["x1", "x2", "x3"]
    assert_allclose(selector.scores_[:3], ishigami.sobol["total"], atol=0.04)
    assert list(selector.set_params(max_features=2).get_feature_names_out()) == ["x1", "x2"]


def test_space_sets_the_laws_whatever_the_order_of_its_factors():
    frame = pd.DataFrame(X, columns=list("abc"))
    selector = SensitivitySelector(
        LinearRegression(), space={"c": (0, 3), "b": (0, 1), "a": (0, 4)}
    )
    assert_allclose(selector.fit(frame, X @ [1, 0, 1]).scores_, [0.64, 0, 0.36], atol=0.01)


def test_categorical_column_is_scored():
    frame = pd.DataFrame({"x": X[:40, 0], "c": np.resize(["p", "q"], 40), "z": X[:40, 1]})
    selector = SensitivitySelector().fit(frame, frame["x"] + (frame["c"] == "q"))
    assert_allclose(selector.scores_, [0.25, 0.75, 0], atol=0.05)


def test_in_a_pipeline():
    pipeline = make_pipeline(SensitivitySelector(LinearRegression()), LinearRegression())
    assert_allclose(pipeline.fit(X, X @ [3, 0.01, -4])[-1].coef_, [3, -4], atol=0.01)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.full(200, 192.53), "output is constant"),
        ({"threshold": 5}, X[:, 0], "threshold"),
        ({"max_features": 0}, X[:, 0], "max_features"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        SensitivitySelector(**options).fit(X, y)


def test_constrained_inputs_are_refused():
    selector = SensitivitySelector(
        LinearRegression(), space=Space([(0, 1)] * 3, [Constraint(high=2)])
    )
    with pytest.raises(ValueError, match="Leave space out"):
        selector.fit(X / 2, X[:, 0])


def test_fitted_indices_of_a_tiny_output_are_the_true_ones():
    frame = LatinHypercubeSampler(100, space=ishigami.space, random_state=0).sample()
    y, expected = 1e-12 * ishigami(frame), ishigami.sobol["total"]
    assert_allclose(SensitivitySelector(random_state=0).fit(frame, y).scores_, expected, atol=0.03)
    assert_allclose(AnovaGPRegressor().fit(frame, y).total_indices_, expected, atol=0.01)
