"""Formulas in index notation, with sums of symbolic length."""
