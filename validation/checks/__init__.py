"""The kinds of check, and the rules by which findings become a verdict."""
