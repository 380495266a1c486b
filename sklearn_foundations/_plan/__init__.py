"""Every choice of method, from sizes and costs: never from a clock or a count of threads."""
