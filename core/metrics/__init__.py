"""Scores of a model, their standard errors, comparisons between them, and thresholds."""
