"""Methods that work on w itself: for the linear SVMs, a linear kernel, and the L1 penalty."""
