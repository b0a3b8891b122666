"""The Gaussian process that is a sum of orthogonal effects."""
