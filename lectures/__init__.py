"""The lectures: their examples, figures, experiments and errata."""
