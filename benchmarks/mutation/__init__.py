"""The mutation score: how many planted faults each suite catches. See docs/mutation-score.md."""
