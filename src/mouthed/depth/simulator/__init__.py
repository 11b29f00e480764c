"""A talking head as a depth camera sees it."""
