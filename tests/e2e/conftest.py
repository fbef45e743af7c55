"""The fixtures that all end-to-end tests share."""
import pytest

from harness.lab import Lab
from harness.tools import MAJOR_VERSIONS, Runtime


@pytest.fixture(params=MAJOR_VERSIONS, ids=lambda major: f"net{major}")
def runtime(request):
    """Runs the test once on each runtime."""
    return Runtime(request.param)


@pytest.fixture
def newest():
    """The newest runtime, for a test whose subject does not depend on it."""
    return Runtime(MAJOR_VERSIONS[-1])


@pytest.fixture
def lab():
    with Lab() as made:
        yield made
