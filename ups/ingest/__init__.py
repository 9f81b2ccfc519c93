"""Readers for the input formats, which produce one validated catalog of samples and labels."""
