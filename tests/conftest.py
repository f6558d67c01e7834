import functools

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests that take many minutes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("--thorough"):
        pytest.skip("takes minutes; run ./dev test --thorough")


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    """Gives the .sbit file of a ModelFolder, which is converted once for all tests."""

    @functools.cache
    def convert(folder):
        return harness.convert(folder.onnx, tmp_path_factory.mktemp(folder.name), *folder.image_flags())

    return convert


@pytest.fixture(scope="session")
def figure(tmp_path_factory):
    """The example model, converted."""
    folder = tmp_path_factory.mktemp("figure")
    flags = ["--mean", "127.5,127.5,127.5", "--std", "127.5,127.5,127.5"]
    return harness.convert(harness.FIGURE / "figure.onnx", folder, *flags)
