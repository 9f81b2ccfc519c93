"""Creation, upgrade and configuration of projects."""
