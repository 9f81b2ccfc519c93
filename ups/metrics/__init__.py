"""Evaluation metrics and their confidence intervals, in NumPy."""
