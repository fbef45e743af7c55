"""The fixtures that all end-to-end tests share."""
import pytest

from harness.lab import Lab, staged_native
from harness.tools import MAJOR_VERSIONS, Runtime


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="give the soak tests their full counts")


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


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


@pytest.fixture
def frameless():
    """The path of the native library that the Mixed and Callback scenarios take."""
    return staged_native("frameless.so")
