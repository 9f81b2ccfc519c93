"""Readers for the layouts of public data sets and the exports of labelling tools."""
