"""The pseudo-label selection rule."""
