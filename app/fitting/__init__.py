"""What `bayescheck fit` does: from a prior's text and a column to a cross-checked posterior."""
