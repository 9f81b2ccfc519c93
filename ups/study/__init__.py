"""Comparison of configuration variants over seeds."""
