"""Every compiled function. Only this package imports Numba, and only an edit here compiles anew."""
