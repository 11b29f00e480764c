"""Live sources of recordings, and keeping takes from them."""
