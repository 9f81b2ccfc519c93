"""Scoring of stored samples with a trained model."""
