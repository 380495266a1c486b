"""From data as users hold it to checked rows, labels and weights."""
