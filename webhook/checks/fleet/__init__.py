"""Checks in other clusters: which clusters a check means, and taking it through a run in each."""
