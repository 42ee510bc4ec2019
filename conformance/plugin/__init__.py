"""pytest's hooks, options and settings."""
