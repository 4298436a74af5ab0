"""Splits, measures and the rules of promotion, shared by every kind of model."""
