"""Error rates, their intervals and the HTML report."""
