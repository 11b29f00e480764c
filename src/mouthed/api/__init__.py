"""The Python API. Each command is one call of a function here, which imports what it needs when it is called."""
