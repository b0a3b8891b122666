"""The spaces, data and regressors on which every interface is timed."""

import numpy as np
import pandas as pd
from scipy import stats

import skdoe
from skdoe import KrigingRegressor, ResponseSurface

NAMES = list("abcd")
BOX = dict.fromkeys(NAMES, (0, 1))
MIXED = skdoe.Space(
    BOX | {"plies": skdoe.Integer(2, 8), "alloy": skdoe.Categorical(["steel", "alu", "brass"])},
    [skdoe.Constraint({"a": 1, "b": 1}, high=1.2)],
)


def formula(X, a, b, c):
    return np.sin(a * X[:, 0]) + b * X[:, 1] * X[:, 2] + c


def data(n):
    rng = np.random.default_rng(n)
    X = rng.random((n, len(NAMES)))
    return pd.DataFrame(X, columns=NAMES), formula(X, 4, 2, 0) + rng.normal(0, 0.05, n)


def regressors():
    """Return each regressor, and the exponent of the rows in the time of its fit."""
    nonlinear = skdoe.NonlinearRegressor(formula, [3, 1, 0])
    priors = {"a": stats.uniform(0, 6), "b": stats.norm(0, 3), "c": stats.norm(0, 3)}
    return [
        (KrigingRegressor(), 3),
        (skdoe.AnovaGPRegressor(), 3),
        (skdoe.LSSVR(), 3),
        (skdoe.RBFNetwork(), 3),
        (skdoe.NadarayaWatson(), 2),
        (nonlinear, 1),
        (ResponseSurface(), 1),
        (skdoe.TanhNetwork(random_state=0), 1),
        (skdoe.BayesianRegressor(formula, priors, tol=0.05, random_state=0), 1),
        (skdoe.ModelComparison([("formula", nonlinear), ("plane", ResponseSurface(1))]), 1),
    ]
