"""What the leader sends: what happens to runs, waivers and policies."""
