"""Ensembles of linear heads on frozen features, in NumPy."""
