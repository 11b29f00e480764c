"""From log-probabilities to words: alphabet, grammars, n-grams, search, spelling and commands."""
