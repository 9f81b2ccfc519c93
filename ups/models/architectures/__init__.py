"""The built-in networks. Each trunk ends before the first dropout."""
