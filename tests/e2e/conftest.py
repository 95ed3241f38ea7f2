import pytest
from scene import Scene


@pytest.fixture
def scene(api):
    """An empty cluster. Whatever a test leaves in it must pass the independent checker."""
    made = Scene(api)
    yield made
    made.check()


@pytest.fixture
def run_with(scene, start_scheduler):
    """Creates the given objects, then starts a scheduler."""
    def run(*resources, **options):
        scene.add(*resources)
        return start_scheduler(**options)
    return run
