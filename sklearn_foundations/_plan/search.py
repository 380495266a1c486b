"""What the fits of a search share, and which of them run at once."""


def runs_linear_folds_at_once(n_bytes: int) -> bool:
    """A small problem is mostly Python, and threads that take turns at that are slower than one."""
    return n_bytes > 2**20
