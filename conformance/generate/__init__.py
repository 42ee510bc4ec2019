"""The first stage: cases of any operator, from its description. It names no operator."""
