"""The deliverables: choice of generation, quality estimates, accepted labels and review tables."""
