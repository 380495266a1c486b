"""Solvers of the SVM dual. They see arrays and an object that serves kernel blocks, and nothing else."""
