"""The local server behind `ups review`. It does not import torch."""
