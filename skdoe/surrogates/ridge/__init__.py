"""Ridge regressions on kernels: LS-SVR and networks of radial basis functions."""
