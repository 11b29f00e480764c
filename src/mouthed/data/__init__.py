"""Collections of recordings: manifests, datasets, splits, live sources and the feature cache."""
