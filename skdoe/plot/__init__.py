"""Displays of designs, predictions and studies. Matplotlib is imported when one is drawn."""

from skdoe.plot.design import DesignDisplay
from skdoe.plot.diagnostics import LeaveOneOutDisplay
from skdoe.plot.effects import EffectDisplay
from skdoe.plot.equivalence import EquivalenceDisplay
from skdoe.plot.prediction import PredictionDisplay
from skdoe.plot.progress import LearningCurveDisplay, ModelProbabilityDisplay, ProgressDisplay
from skdoe.plot.regions import ConfidenceRegionDisplay
from skdoe.plot.samples import MonteCarloDisplay, PosteriorDisplay
from skdoe.plot.sensitivity import SensitivityDisplay

__all__ = [
    "ConfidenceRegionDisplay",
    "DesignDisplay",
    "EffectDisplay",
    "EquivalenceDisplay",
    "LearningCurveDisplay",
    "LeaveOneOutDisplay",
    "ModelProbabilityDisplay",
    "MonteCarloDisplay",
    "PosteriorDisplay",
    "PredictionDisplay",
    "ProgressDisplay",
    "SensitivityDisplay",
]
