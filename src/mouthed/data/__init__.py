"""Collections of recordings: the table of sensors, manifests, splits and the feature cache."""
