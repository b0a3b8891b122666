"""The artists of each study, against values that are worked out another way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LinearRegression

import skdoe
from skdoe import ActiveLearner, NonlinearRegressor, ResponseSurface, plot

CURVES = pd.DataFrame(
    {
        "strategy": np.repeat(["random", "_mine"], 3),
        "repeat": [0, 1, 2] * 2,
        "n_runs": 8,
        "error": [2, 4, 8, 1, 1, 1],
        "best_y": [1, 2, 5, 6, 7, 8],
    }
)


def extent(band):
    heights = band.get_paths()[0].vertices[:, 1]
    return heights.min(), heights.max()


def test_leave_one_out_of_a_line_gives_the_studentised_residuals():
    x, y = np.arange(6.0)[:, None], np.array([0.1, 0.9, 2.3, 2.8, 4.2, 4.7])
    F = np.column_stack([np.ones(6), x])
    hat = F @ np.linalg.pinv(F)
    residuals, rest = y - hat @ y, 1 - np.diag(hat)
    variances = (residuals @ residuals - residuals**2 / rest) / 3
    display = plot.LeaveOneOutDisplay.from_estimator(ResponseSurface(1).fit(x, y), x, y)
    assert_allclose(display.points_.get_data(), [y, y - residuals / rest])
    assert_allclose(display.residuals_.get_ydata(), residuals / np.sqrt(variances * rest))
    plain = plot.LeaveOneOutDisplay.from_estimator(LinearRegression().fit(x, y), x, y)
    assert plain.bars_ is None
    assert_allclose(plain.residuals_.get_ydata(), residuals / rest)


def test_leave_one_out_of_a_learner_skips_its_failures():
    x = np.linspace(0, 1, 9)
    learner = ActiveLearner(skdoe.KrigingRegressor("matern52"), space=[(0, 1)])
    learner.tell(x[:, None], np.where(x == 0.5, np.nan, np.sin(2 * x)))
    observed, predicted = plot.LeaveOneOutDisplay.from_estimator(learner).points_.get_data()
    assert_allclose(observed, np.sin(2 * x[x != 0.5]))
    assert 1e-8 < np.abs(predicted - observed).max() < 0.05
    with pytest.raises(ValueError, match="the 8 fitted responses"):
        plot.LeaveOneOutDisplay.from_estimator(learner.estimator_, x[:, None], x)


def test_learning_curves_are_geometric_means_with_students_band():
    display = plot.LearningCurveDisplay.from_result(CURVES, level=0.8)
    assert_allclose(display.lines_["random"].get_xydata(), [[8, 4]])
    assert_allclose(np.log2(extent(display.bands_["random"])), stats.t.interval(0.8, 2, 2, 3**-0.5))
    assert [line.get_linestyle() for line in display.lines_.values()] == ["--", "-"]
    assert display.ax_.get_legend().get_texts()[1].get_text().endswith("_mine")


def test_progress_over_repeats_has_the_median_and_quartiles():
    display = plot.ProgressDisplay.from_result(CURVES, optimum=10)
    assert_allclose(display.lines_["random"].get_ydata(), [8])
    assert_allclose(extent(display.bands_["random"]), [6.5, 8.5])
    assert display.ax_.get_yscale() == "log"


def test_progress_of_a_minimiser_counts_failed_runs():
    learner = ActiveLearner(strategy=skdoe.ExpectedImprovement(maximize=False), space=[(0, 9)])
    learner.tell([[1], [2], [3], [4], [5]], [np.nan, 5, 7, np.nan, 2])
    line = plot.ProgressDisplay.from_estimator(learner).lines_["best so far"]
    assert_array_equal(line.get_data(), [[1, 2, 3, 4, 5], [np.nan, 5, 5, 5, 2]])


def test_effects_are_those_of_the_functional_anova():
    space = {"a": (-1, 1), "b": (-1, 1)}
    X = skdoe.SobolSampler(32, space=space, random_state=0).sample()
    y = X["a"] ** 2 + X["a"] * (X["b"] + X["b"] ** 2 - 1 / 3)
    model = skdoe.AnovaGPRegressor(kernel="gaussian", space=space).fit(X, y)
    display = plot.EffectDisplay.from_estimator(model, resolution=5)
    x = np.linspace(-1, 1, 5)
    assert_allclose(display.artists_["a",].get_data(), [x, x**2 - 1 / 3], atol=0.02)
    interaction = display.artists_["a", "b"].get_array()
    assert_allclose(interaction, np.outer(x + x**2 - 1 / 3, x), atol=0.05)


def test_indices_keep_their_order_and_intervals():
    table = skdoe.sobol_indices(lambda X: X @ [1, 2], [(0, 1)] * 2, n_samples=512, random_state=0)
    display = plot.SensitivityDisplay.from_result(table)
    assert_allclose([bar.get_width() for bar in display.bars_["first"]], [0.2, 0.8], atol=0.02)
    ends = np.array(display.intervals_["total"].get_segments())[..., 0]
    assert_array_equal(ends, table[["total_low", "total_high"]])
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["x0", "x1"]


def test_the_equivalence_curve_of_a_quadratic():
    display = plot.EquivalenceDisplay.from_result(
        skdoe.optimal_weights(ResponseSurface(2), [(-1, 1)])
    )
    x, curve = display.artist_.get_data()
    assert_allclose(curve, 1 - 1.5 * x**2 * (1 - x**2), atol=1e-3)
    assert_allclose(display.points_.get_data(), [[-1, 0, 1], [1, 1, 1]], atol=1e-3)
    assert [label.get_text() for label in display.weights_] == ["33%"] * 3


def test_simulated_estimates_follow_their_normal_law():
    options = {"noise_std": 1, "n_repeats": 4000, "random_state": 0}
    result = skdoe.evaluate_design(
        ResponseSurface(1), [[-1], [-1], [1], [1]], lambda X: 3 * X[:, 0], **options
    )
    display = plot.MonteCarloDisplay.from_result(result, params=1, bins=12)
    shares, edges, _ = display.artists_[None][0, 0].get_data()
    assert_allclose(shares, np.diff(stats.norm.cdf(edges, 3, 0.5)), atol=0.02)
    assert_allclose(display.ax_.lines[0].get_xdata(), 3)
    result.last_params[:400, 1] = 1e9
    legend = plot.MonteCarloDisplay.from_result({"wild": result}, params=1).ax_.get_legend()
    assert legend.get_texts()[0].get_text() == "wild (10% off the axes)"


def test_posterior_pairs_match_parameters_by_name():
    draws = pd.DataFrame({"a": [0, 0, 0, 0, 100.0], "b": np.arange(5.0), "c": 7.0})
    display = plot.PosteriorDisplay.from_result({1: draws, 2: draws[["c", "b", "a"]]}, bins=2)
    assert_array_equal(display.artists_[2][1, 0].get_xydata(), draws[["a", "b"]])
    assert_allclose(display.artists_[1][0, 0].get_data().values, [0.8, 0.2])
    assert [ax.get_xlabel() for ax in display.axes_[2]] == ["a", "b", "c"]


def test_both_regions_of_a_linear_model_are_the_f_ellipse():
    x, y = np.arange(5.0)[:, None], np.array([0.1, 0.9, 2.3, 2.8, 4.2])
    model = NonlinearRegressor(lambda X, a, b: a + b * X[:, 0], [0, 1]).fit(x, y)
    display = plot.ConfidenceRegionDisplay.from_estimator(model, params=["b", "a"], resolution=100)
    F = np.column_stack([x, np.ones(5)])
    rss = np.linalg.lstsq(F, y)[1].item()
    rims = {1e-5: display.ellipse_.get_xydata(), 0.15: display.region_.get_paths()[0].vertices}
    for tolerance, rim in rims.items():
        ratio = (((rim @ F.T - y) ** 2).sum(axis=1) - rss) / 2 / (rss / 3)
        assert_allclose(ratio, stats.f.ppf(0.95, 2, 3), rtol=tolerance)


def test_model_probabilities_are_those_of_the_first_runs():
    def rival(power):
        return NonlinearRegressor(lambda X, a: a * X[:, 0] ** power, [1], noise=0.04)

    rivals = skdoe.ModelComparison([("P(line)", rival(1)), ("_square", rival(2))])
    learner = ActiveLearner(rivals, skdoe.BoxHill(), space=[(0, 2)], n_initial=3, budget=5)
    learner.set_params(random_state=0).run(lambda x: x[0] ** 2)
    X, y = learner.runs_[["x0"]].to_numpy(), learner.runs_["y"]
    expected = {n: rivals.fit(X[:n], y[:n]).probabilities_["P(line)"] for n in (4, 5)}
    for arguments in [(learner,), (rivals, X, y)]:
        line = plot.ModelProbabilityDisplay.from_estimator(*arguments).lines_["P(line)"]
        assert_allclose(line.get_xydata()[-2:], list(expected.items()))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (plot.LearningCurveDisplay.from_result, ValueError),
        (plot.ProgressDisplay.from_estimator, TypeError),
        (plot.SensitivityDisplay.from_result, ValueError),
        (plot.EquivalenceDisplay.from_result, TypeError),
        (plot.MonteCarloDisplay.from_result, TypeError),
        (plot.PosteriorDisplay.from_estimator, TypeError),
        (plot.EffectDisplay.from_estimator, TypeError),
        (plot.ConfidenceRegionDisplay.from_estimator, TypeError),
        (plot.ModelProbabilityDisplay.from_estimator, TypeError),
    ],
)
def test_the_wrong_kind_of_result_is_refused(make, error):
    with pytest.raises(error, match=r"must|need|no draws|no parametric"):
        make(LinearRegression().fit([[0], [1]], [0, 1]))


@pytest.mark.parametrize("given_as", ["y_var", "noise", "sample_weight"])
def test_leave_one_out_keeps_the_weights_of_the_runs(given_as):
    x, variances = np.linspace(0, 1, 12), np.tile([9, 0.01, 0.01], 4)
    y = 1 + 2 * x + np.sqrt(variances) * np.random.default_rng(0).normal(size=12)
    model = ResponseSurface(1, noise=variances if given_as == "noise" else "auto")
    options = {"y_var": {"y_var": variances}, "sample_weight": {"sample_weight": 1 / variances}}
    model.fit(x[:, None], y, **options.get(given_as, {}))
    display = plot.LeaveOneOutDisplay.from_estimator(model, x[:, None], y)
    for k in range(12):
        others, terms = np.arange(12) != k, np.array([x[k], 1])
        scaling = True if given_as == "sample_weight" else "unscaled"
        roots = variances[others] ** -0.5
        line, cov = np.polyfit(x[others], y[others], 1, w=roots, cov=scaling)
        misses = roots * (y[others] - np.polyval(line, x[others]))
        noise = variances[k] * (misses @ misses / 9 if scaling is True else 1)
        assert_allclose(display.mean[k], line @ terms)
        assert_allclose(display.std[k] ** 2, terms @ cov @ terms + noise)
