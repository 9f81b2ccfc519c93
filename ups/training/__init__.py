"""The training loop for networks, on a CPU or as a CUDA graph."""
