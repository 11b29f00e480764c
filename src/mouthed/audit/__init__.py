"""Measuring what a model, or a corpus, gives away. An attack that fails proves nothing; one that succeeds does."""
