"""What the Gaussian-process predictors share: data, likelihood, search and blending."""
