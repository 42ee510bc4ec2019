"""Turn the user's model into cases: load it, run it, and cut out the pieces that are in scope."""
