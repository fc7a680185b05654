from tests.cluster.teams.conftest import holdfast, new_team, team, teams  # noqa: F401
