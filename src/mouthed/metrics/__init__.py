"""Error rates, detection rates, bootstrap intervals, fairness between groups, and the HTML report."""
