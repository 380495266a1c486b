"""The table that every primal solver reads, and the linear algebra that they share."""
