import functools
import signal

import pytest

pytest.register_assert_rewrite("harness")

import builds  # noqa: E402
import doctest_files  # noqa: E402
import harness  # noqa: E402
import machine  # noqa: E402
import samples  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests that take many minutes")
    parser.addoption(
        "--preset",
        action="append",
        choices=["release", "sanitize", "aarch64", "clang"],
        help="run the C++ tests in this build; may be repeated",
    )


def pytest_configure(config):
    builds.uncaptured = config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled
    builds.build_package_on_import()
    # A background job or nohup ignores these, and so would the programs that tests stop with them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGQUIT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def pytest_collect_file(file_path, parent):
    if doctest_files.is_test_file(file_path):
        return doctest_files.DoctestFile.from_parent(parent, path=file_path)


def pytest_generate_tests(metafunc):
    """A test that takes `isas` gets this CPU's instruction sets, and is a skip for each that it lacks."""
    if "isas" in metafunc.fixturenames:
        present, missing = machine.instruction_sets(), machine.missing_instruction_sets()
        skips = [pytest.param([isa], id=isa, marks=machine.lacks(isa)) for isa in missing]
        metafunc.parametrize("isas", [pytest.param(present, id="+".join(present)), *skips])


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("--thorough"):
        pytest.skip("takes minutes; run ./dev test --thorough")
    if isinstance(item, pytest.Function) and not item.get_closest_marker("without_command"):
        builds.build("release", "samebit")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    yield  # The list of skips comes first.
    terminalreporter.section("what this machine could not try")
    for line in machine.not_tried():
        terminalreporter.line(line)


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


@pytest.fixture(scope="session")
def figure_samples(tmp_path_factory):
    """A folder of inputs for the example model."""
    return samples.write_figure_samples(tmp_path_factory.mktemp("figure") / "samples")


@pytest.fixture(scope="session")
def figure_int8(tmp_path_factory, figure_samples):
    flags = ["--precision", "int8", "--calibrate", figure_samples]
    return harness.convert(harness.FIGURE / "figure.onnx", tmp_path_factory.mktemp("int8"), *flags)


@pytest.fixture(scope="session")
def calibrated(tmp_path_factory):
    """Gives the int8 file of a ModelFolder, which is calibrated once for all tests."""

    @functools.cache
    def convert(folder):
        scratch = tmp_path_factory.mktemp(folder.name)
        flags = ["--precision", "int8", "--calibrate", samples.write_samples(folder, scratch / "samples")]
        return harness.convert(folder.onnx, scratch, *flags)

    return convert
