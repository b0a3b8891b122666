"""Kriging, and the blend of kernels that is its default."""
