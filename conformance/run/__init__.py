"""The second stage: send a case to the executor, judge the answer and count it."""
