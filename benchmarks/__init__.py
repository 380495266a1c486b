"""Time, memory and answers, beside the peers in one run. See docs/benchmarks.rst for the method."""
