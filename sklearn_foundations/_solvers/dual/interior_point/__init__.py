"""Interior points, for ill-conditioned problems, and the crossover to an exact solution."""
