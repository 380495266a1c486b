"""The table that every primal solver reads."""
