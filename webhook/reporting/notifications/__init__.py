"""Telling the world outside the cluster: a policy's `notify`, and the record."""
