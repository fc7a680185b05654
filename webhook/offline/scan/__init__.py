"""`holdfast scan`: which of a cluster's objects would be denied if they were created, or deleted, now."""
