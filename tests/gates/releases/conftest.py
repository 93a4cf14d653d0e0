import pytest

from tests.gates.releases.team import Team


@pytest.fixture
def team(hosted, release_manager):
    return Team(hosted, release_manager)
