"""Atomic writes, content hashes, file locks and the row cache."""
