"""The third stage: reproduce a failure, shrink it, find its cause and group it."""
