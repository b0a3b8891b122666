"""
The main job
============

Learn a costly simulator from 80 runs, then let ``GridSearchCV`` find the design strategy that
suits a data set. ``make demo`` runs this script, and gives it a path for the figure.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdoe import (
    ActiveLearner,
    KrigingRegressor,
    MaximinSampler,
    RandomSampler,
    SobolSampler,
    sobol_indices,
)
from skdoe.datasets import borehole

# %%
# The simulator gives the flow of water through a borehole, from eight inputs.
learner = ActiveLearner(KrigingRegressor(), "imse", space=borehole.space, budget=80, random_state=0)
learner.run(borehole)

X_test = RandomSampler(space=borehole.space, random_state=1).sample(2000)
at_random = [RandomSampler(space=borehole.space, random_state=k).sample(80) for k in range(2, 7)]


def learning_curve(X):
    """Return the test error of kriging on the first 20, 30, ... rows of a design."""
    models = {n: KrigingRegressor().fit(X[:n], borehole(X[:n])) for n in range(20, 81, 10)}
    misses = {n: model.predict(X_test) - borehole(X_test) for n, model in models.items()}
    return pd.Series({n: np.sqrt(np.mean(miss**2)) for n, miss in misses.items()})


curves = pd.DataFrame(
    {
        "IMSE": learning_curve(learner.runs_[X_test.columns]),
        "random, median of five": pd.DataFrame(map(learning_curve, at_random)).median(),
    }
)
print(f"Borehole: RMS error by number of runs (the flow's spread is {borehole(X_test).std():.0f})")
print(curves.T.round(3).to_string())
print("\nWhich inputs matter")
print(sobol_indices(learner, borehole.space, random_state=0)[["first", "total"]].round(3))

# %%
# On a labelled pool the learner is a regressor that reads only the 40 labels that it asks for.
X, y = load_diabetes(return_X_y=True)
model = make_pipeline(StandardScaler(), KrigingRegressor())
grid = {"strategy": ["random", "max_mse", "imse"], "initial": [MaximinSampler(), SobolSampler()]}
search = GridSearchCV(ActiveLearner(model, budget=40, batch_size=6, random_state=0), grid, cv=3)
results = pd.DataFrame(search.fit(X, y).cv_results_).astype({"param_initial": str})
scores = results.pivot(index="param_strategy", columns="param_initial", values="mean_test_score")
scores = scores.rename_axis(index="strategy", columns="initial design")
print(f"\nDiabetes: cross-validated R² from 40 labels\n{scores.round(2)}")

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
curves.plot(ax=left, logy=True, marker="o", title="Borehole", xlabel="runs", ylabel="RMS error")
scores.plot.bar(ax=right, rot=0, title="Diabetes, 40 labels", ylabel="R²")
for path in sys.argv[1:]:
    figure.savefig(path, dpi=120)
    print(f"\nSaved {path}")
