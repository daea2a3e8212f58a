"""Recognising a family, by regressing a log density on its sufficient statistics."""
