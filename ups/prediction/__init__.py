"""Prediction with the delivered model, and exports."""
