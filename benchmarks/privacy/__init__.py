"""What each privacy mechanism protects, and what it costs."""
