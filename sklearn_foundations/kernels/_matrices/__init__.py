"""Kernel matrices that are served in pieces, to the solvers and to prediction."""
