"""Scheduling of the DVC graph with Snakemake."""
