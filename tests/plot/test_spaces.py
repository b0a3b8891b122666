"""Designs and predictions, on every kind of space."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdoe import (
    ActiveLearner,
    Categorical,
    Constraint,
    Integer,
    KrigingRegressor,
    RandomSampler,
    Real,
    ResponseSurface,
    Space,
)
from skdoe.plot import DesignDisplay, LeaveOneOutDisplay, PredictionDisplay
from skdoe.plot.slices import Slice

MIXED = Space(
    {
        "$x_1^$": Real(0.01, 100, log=True),
        "_a": (0, 1),
        "alloy": Categorical(["steel", "_alu", "$\\ti$"]),
        "n": Integer(1, 5),
    }
)


def shown(label):
    return label.get_text().replace("\\$", "$").lstrip("\u200b")


def band_at(band, x):
    vertices = band.get_paths()[0].vertices
    heights = vertices[vertices[:, 0] == x, 1]
    return heights.min(), heights.max()


def process():
    return GaussianProcessRegressor(RBF(0.3), optimizer=None)


def test_a_design_is_drawn_pair_by_pair_and_names_stay_text():
    X = RandomSampler(space=MIXED, random_state=0).sample(9)
    display = DesignDisplay.from_design({"_old": X[:5], "$new^$": X[5:]}, space=MIXED)
    display.figure_.draw_without_rendering()  # none of these names is valid mathtext
    assert_array_equal(display.points_["_old"][0, 0].get_xydata(), X.iloc[:5, :2])
    assert_array_equal(display.points_["$new^$"][2, 1].get_xydata(), X[["_a", "n"]][5:])
    assert [shown(ax.xaxis.label) for ax in display.axes_[2]] == MIXED.names[:3]
    assert [ax.get_xscale() for ax in display.axes_[2]] == ["log", "linear", "linear"]
    assert list(map(shown, display.axes_[2, 2].get_xticklabels())) == ["steel", "_alu", "$\\ti$"]
    assert list(map(shown, display.axes_[0, 2].get_legend().get_texts())) == ["_old", "$new^$"]


def test_one_factor_stacks_its_repeats_and_no_run_is_out_of_sight():
    display = DesignDisplay.from_design([[1], [0], [1], [3]], space=[(0, 1)])
    assert_array_equal(display.points_[None][0, 0].get_ydata(), [1, 1, 2, 1])
    assert display.ax_.get_xlabel() == "x0"
    assert display.ax_.get_xlim()[1] >= 3


def test_axes_are_taken_split_or_refused():
    X, (figure, axes) = np.eye(3), plt.subplots(2, 2)
    display = DesignDisplay.from_design(X, ax=axes)
    assert (display.axes_ == axes).all()
    assert display.plot(axes[0, 1]).figure_ is figure
    assert len(figure.axes) == 8
    with pytest.raises(ValueError, match="2 × 2 panels"):
        display.plot(axes[0])
    with pytest.raises(TypeError, match="ax must be"):
        display.plot(figure)
    with pytest.raises(ValueError, match="choose up to 12 with features"):
        DesignDisplay.from_design(np.eye(13))


def test_a_line_has_students_band():
    x, y = np.arange(5.0), np.array([0.1, 0.9, 2.3, 2.8, 4.2])
    model = ResponseSurface(1).fit(x[:, None], y)
    display = PredictionDisplay.from_estimator(model, x[:, None], y, level=0.9, include_noise=True)
    line = np.polyfit(x, y, 1)
    variance = np.sum((y - np.polyval(line, x)) ** 2) / 3 * (1 + 1 / 5 + 4 / 10)
    grid, curve = display.artist_.get_data()
    assert_allclose(curve, np.polyval(line, grid))
    assert_allclose(
        band_at(display.band_, 4), stats.t.interval(0.9, 3, np.polyval(line, 4), variance**0.5)
    )
    assert_array_equal(display.points_["runs"].get_data(), [x, y])
    assert PredictionDisplay.from_estimator(model, x[:, None], level=None).band_ is None


def test_a_map_follows_the_order_of_features_through_a_pipeline():
    X = pd.DataFrame(np.random.default_rng(0).random((8, 3)), columns=["a", "b", "c"])
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, X @ [1, 10, 100])
    display = PredictionDisplay.from_estimator(
        model, space=[(0, 1)] * 3, features=["c", "a"], at={"b": 0.2}, resolution=3
    )
    assert_allclose(display.artist_.get_array(), np.add.outer([0, 0.5, 1], [2, 52, 102]))
    ax = display.ax_
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("c", "a", "at b = 0.2")


def test_the_mse_map_is_the_kriging_variance_where_runs_are_allowed():
    model = process().fit([[0.0, 0.0]], [1.0])
    space = Space([(0, 1), (0, 1)], [Constraint(high=1)])
    display = PredictionDisplay.from_estimator(model, space=space, kind="mse", resolution=5)
    a, b = np.meshgrid(*[np.linspace(0, 1, 5)] * 2)
    expected = np.where(a + b <= 1, 1 - np.exp(-(a**2 + b**2) / 0.09), np.nan)
    assert_allclose(display.artist_.get_array().filled(np.nan), expected, atol=1e-8)


def test_levels_have_their_own_predictions():
    X = RandomSampler(space=MIXED, random_state=0).sample(20)
    y = 10.0 * X["alloy"].cat.codes + X["n"] + X["_a"]
    display = PredictionDisplay.from_estimator(
        ResponseSurface(1).fit(X, y), X, y, space=MIXED, features="alloy", at={"n": 2}
    )
    assert_allclose(display.artist_.get_ydata(), [2.5, 12.5, 22.5])
    assert len(display.points_["runs"].get_xdata()) == 0
    display.figure_.draw_without_rendering()


def test_a_mixture_keeps_its_total():
    space = Space(dict.fromkeys("abc", (0, 1)), [Constraint(low=1, high=1)])
    X = RandomSampler(space=space, random_state=0).sample(8)
    model = LinearRegression(fit_intercept=False).fit(X, X["c"])
    display = PredictionDisplay.from_estimator(model, space=space, resolution=3)
    expected = [[1, 0.5, 0], [0.5, 0, np.nan], [0, np.nan, np.nan]]
    assert_allclose(display.artist_.get_array().filled(np.nan), expected, atol=1e-9)
    a, c = PredictionDisplay.from_estimator(model, space=space, features="a").artist_.get_data()
    assert_allclose(c, (1 - a) / 2, atol=0.03)


@settings(max_examples=15)
@given(st.floats(1e-3, 1e3), st.integers(2, 500), st.booleans(), st.booleans())
def test_a_grid_spans_the_factor_and_stays_on_its_steps(low, ratio, log, has_step):
    space = Space([Real(low, low * ratio, log=log, step=low / 2 if has_step else None)])
    cut = Slice.through(space, resolution=30)
    assert space.contains(cut.values).all()
    assert_allclose(cut.values[[0, -1], 0], [low, space.factors[0].high])


def test_a_learner_shows_its_acquisition_and_what_ask_would_give():
    learner = ActiveLearner(process(), "max_mse", space={"y": (0, 1)}, n_initial=3, random_state=0)
    learner.tell([[0.0], [0.3], [1.0]], [1.0, 2.0, 0.0])
    pending = learner.ask(1)["y"].item()
    before = learner.runs_
    display = PredictionDisplay.from_estimator(learner, kind="acquisition", n_next=2)
    pd.testing.assert_frame_equal(learner.runs_, before)
    grid, curve = display.artist_.get_data()
    peer = process().fit([[0], [0.3], [1], [pending]], np.zeros(4))
    variance = peer.predict(grid[:, None], return_std=True)[1] ** 2
    assert_allclose(curve, variance / variance.max(), atol=1e-5)
    assert display.points_["pending"].get_xdata() == [pending]
    mean = PredictionDisplay.from_estimator(learner)
    assert_allclose(band_at(mean.acquisition_, grid[curve.argmax()]), [0, 0.15])
    assert_array_equal(display.points_["next"].get_xdata(), learner.ask(2)["y"])


def test_a_slice_passes_through_a_whole_point_in_any_order_of_factors():
    learner = ActiveLearner(LinearRegression(), "random", space=dict.fromkeys("abc", (0, 9)))
    X = pd.DataFrame(np.vstack([np.eye(3), [2, 3, 4]]), columns=list("abc"))
    learner.tell(X, X @ [1, 10, 100])
    display = PredictionDisplay.from_estimator(
        learner, space=dict.fromkeys("cba", (0, 9)), at=learner.best_x_, resolution=2
    )
    assert_allclose(display.artist_.get_array(), [[2, 902], [92, 992]])
    assert_array_equal(display.points_["runs"].get_xydata(), [[4, 3]])


def test_the_band_of_a_new_run_adds_the_noise_of_any_posterior():
    model = process().set_params(alpha=0.25).fit([[0.0]], [1.0])
    display = PredictionDisplay.from_estimator(model, space=[(0, 1)], include_noise=True)
    assert_allclose(band_at(display.band_, 0), stats.norm.interval(0.95, 0.8, 0.45**0.5))


def test_a_learner_on_a_pool_stars_a_candidate_until_there_is_none():
    X = np.linspace(0, 1, 7)[:, None]
    learner = ActiveLearner(process(), n_initial=3, budget=6, random_state=0).fit(X, X[:, 0])
    assert list(PredictionDisplay.from_estimator(learner).points_) == ["runs"]
    display = PredictionDisplay.from_estimator(learner, candidates=X, n_next=3)
    assert_array_equal(display.points_["next"].get_xdata(), np.delete(X, learner.query_indices_))
    spent = PredictionDisplay.from_estimator(learner, candidates=X[learner.query_indices_])
    assert "next" not in spent.points_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": None}, "give space"),
        ({"kind": "std"}, "kind must be"),
        ({"kind": "mse"}, "gives no MSE"),
        ({"kind": "acquisition"}, "needs an ActiveLearner"),
        ({"features": [0, 1, 2]}, "one or two factors"),
        ({"features": "z"}, "features must be among"),
        ({"at": {7: 1}}, "at must be among"),
        ({"resolution": 10**6}, "Lower resolution"),
        ({"space": Space([(0, 1)] * 3, [Constraint(high=0.5)]), "at": {2: 1}}, "forbid all"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(options, message):
    model = LinearRegression().fit(np.eye(3), [1, 2, 3])
    with pytest.raises(ValueError, match=message):
        PredictionDisplay.from_estimator(model, **({"space": [(0, 1)] * 3} | options))
    assert not plt.get_fignums()


def test_without_matplotlib_the_import_works_and_drawing_names_the_extra():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import skdoe.plot; print('imported')\n"
        "skdoe.plot.DesignDisplay.from_design([[0, 1], [1, 0]])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "imported"
    assert 'pip install ".[plot]"' in result.stderr.splitlines()[-1]


def test_a_learner_shows_all_its_runs_as_a_design():
    learner = ActiveLearner(space={"a": (0, 1), "y": (0, 1)}, random_state=0)
    asked = learner.ask(4)
    learner.tell(asked[:2], [1, np.nan])
    np.testing.assert_array_equal(
        DesignDisplay.from_design(learner).points_[None][0, 0].get_xydata(), asked
    )


def test_leave_one_out_refuses_runs_in_another_order():
    X = np.linspace(0, 1, 8)[:, None]
    with pytest.raises(ValueError, match="in their order"):
        LeaveOneOutDisplay.from_estimator(KrigingRegressor().fit(X, X[:, 0]), X[::-1], X[::-1, 0])
