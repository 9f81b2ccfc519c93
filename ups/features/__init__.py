"""Pretrained backbones: download, cost estimates and frozen feature extraction."""
