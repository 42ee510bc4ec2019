"""Strategies, coverage plans, the properties and the command line."""
