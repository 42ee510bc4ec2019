"""One module for each `opconform` subcommand."""
