"""Network architectures, their registry and their stored form."""
