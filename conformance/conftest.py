# Loaded from here, not through an entry point, so that it stays out of users' other test runs.
pytest_plugins = ["opconform.conformance.plugin.entry"]
