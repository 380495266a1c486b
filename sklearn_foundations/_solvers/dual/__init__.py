"""The solvers of the kernel SVMs' dual problem."""
