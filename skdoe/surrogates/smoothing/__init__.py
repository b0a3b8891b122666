"""Local constant and local linear smoothing."""
