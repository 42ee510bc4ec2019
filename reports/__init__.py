"""Results as data, and their forms for people."""
