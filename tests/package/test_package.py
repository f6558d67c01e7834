"""The libraries as users get them: their ABI, their size, and each way of installing and linking them."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import builds
import harness
import samebit

PACKAGE = harness.ROOT / "tests/package"
EXAMPLES = harness.ROOT / "examples"
HEADERS = harness.ROOT / "runtime/include"
FIRST_RELEASE = "ae90fc1"
LIBRARY_FOLDERS = ("kernels/", "runtime/", "gpu/")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
LARGEST_BYTES = {"release": 2_500_000, "aarch64": 1_500_000}
RUNTIMES = r"lib(c|m|gcc_s|stdc\+\+|gomp)\.so\.\d+|ld-linux-.*"

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="cross-compiles from x86-64")
both_builds = pytest.mark.parametrize("preset", ["release", pytest.param("aarch64", marks=on_x86)])


def call(*line, cwd=None, stdin=None, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    line = list(map(str, line))
    done = subprocess.run(
        line,
        cwd=cwd,
        stdin=stdin,
        env=environment,
        capture_output=True,
        text=True,
        timeout=harness.TIMEOUT_SECONDS,
    )
    assert done.returncode == 0, f"{shlex.join(line)} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def build_folder(preset):
    builds.build(preset, "samebit_runtime")
    folder = builds.build(preset, "samebit_shared")
    harness.require(folder / "lib/libsamebit.so", "run ./dev test")
    return folder


@dataclass
class Installation:
    preset: str
    prefix: Path

    @property
    def library(self):
        return next(self.prefix.glob("lib*/**/libsamebit.so.1"))

    def tool(self, name):
        return f"aarch64-linux-gnu-{name}" if self.preset == "aarch64" else name

    def compile(self, compiler, source, program, *flags, package="samebit"):
        query = [harness.require("pkg-config", "install pkgconf"), "--cflags", "--libs", package]
        found = shlex.split(call(*query, PKG_CONFIG_PATH=self.library.parent / "pkgconfig"))
        call(self.tool(compiler), *STRICT, source, "-o", program, *found, *flags)
        return program

    def run(self, *line, **options):
        emulator = builds.QEMU_AARCH64 if self.preset == "aarch64" else []
        return call(*emulator, *line, **options, LD_LIBRARY_PATH=self.library.parent)


@pytest.fixture(scope="session")
def installations():
    return {}


@pytest.fixture
def install(installations, tmp_path_factory):
    """Installs a preset's build, stripped, once for all tests. The tree is then moved."""

    def installed(preset="release"):
        if preset not in installations:
            folder = tmp_path_factory.mktemp(preset)
            call("cmake", "--install", build_folder(preset), "--strip", "--prefix", folder / "first")
            installations[preset] = Installation(preset, (folder / "first").rename(folder / "moved"))
        return installations[preset]

    return installed


def declarations():
    """One line for each function, type, field and constant of the C headers, without parameters' names."""
    text = " ".join(path.read_text() for path in sorted(HEADERS.glob("samebit/*.h")))
    text = re.sub(r"//.*|^#.*|SAMEBIT_NODISCARD", "", text, flags=re.MULTILINE)
    text = " ".join(text.split())
    lines = re.findall(r"SAMEBIT_\w+ = -?\w+", text) + re.findall(r"typedef [\w (*),]+(?=;)", text)
    for start, parameters in re.findall(r"SAMEBIT_API ([^(]+)\( ?([^)]*)\)", text):
        lines.append(f"{start}({re.sub(r' [a-z_0-9]+(?=[,[]|$)', '', parameters)})")
    for name, body in re.findall(r"typedef struct (\w+) \{([^}]*);", text):
        lines += [f"{name}[{place}]: {field.strip()}" for place, field in enumerate(body.split(";"))]
    return lines


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """A folder with the examples and the list of the ABI as they were first released."""
    git = [harness.require("git", "install git"), "-C", harness.ROOT]
    if subprocess.run([*git, "cat-file", "-e", FIRST_RELEASE], capture_output=True).returncode != 0:
        pytest.skip(f"commit {FIRST_RELEASE} is not in this checkout; run git fetch --unshallow")
    folder = tmp_path_factory.mktemp("first_release")
    call(*git, "archive", "-o", folder / "files.tar", FIRST_RELEASE, "examples", "tests/package/abi.txt")
    call("tar", "-xf", "files.tar", cwd=folder)
    return folder


@pytest.fixture(params=["current", FIRST_RELEASE])
def sources(request):
    return harness.ROOT if request.param == "current" else request.getfixturevalue("first_release")


@pytest.mark.without_command
def test_headers_keep_the_abi(sources):
    listed = (sources / "tests/package/abi.txt").read_text().splitlines()
    promised = [line for line in listed if not line.startswith("#")]
    declared = declarations()
    broken = [line for line in promised if line not in declared]
    assert not broken, "Programs that are already built rely on these:\n" + "\n".join(broken)


@pytest.mark.without_command
def test_additions_to_the_abi_are_listed():
    listed = (PACKAGE / "abi.txt").read_text().splitlines()
    added = [line for line in declarations() if line not in listed]
    assert not added, "Add these to tests/package/abi.txt:\n" + "\n".join(added)


@pytest.mark.parametrize(
    "compiler", [("gcc", "-std=c99", "-xc"), ("clang++", "-std=c++11", "-xc++")], ids=str
)
def test_c_headers_stand_alone(compiler, install):
    harness.require(compiler[0], "run ./dev test")
    include = install().prefix / "include"
    headers = [include / path.relative_to(HEADERS) for path in HEADERS.glob("samebit/*.h")]
    call(*compiler, *STRICT, "-fsyntax-only", f"-I{include}", *headers)


def test_cpp_headers_need_no_private_one(install, tmp_path):
    source = tmp_path / "all.cpp"
    source.write_text("".join(f"#include <samebit/{path.name}>\n" for path in HEADERS.glob("samebit/*.hpp")))
    call("g++", "-std=c++20", *STRICT, "-fsyntax-only", f"-I{install().prefix}/include", source)


@both_builds
def test_shared_library_exports_the_c_api_and_nothing_else(preset, install):
    installed = install(preset)
    symbols = call(installed.tool("nm"), "--dynamic", "--defined-only", "-j", installed.library).split()
    assert sorted(symbols) == sorted(re.findall(r"(samebit_\w+)\(", "\n".join(declarations())))


@both_builds
def test_shared_library_needs_only_the_runtimes(preset, install):
    entries = call("readelf", "--dynamic", install(preset).library)
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", entries)
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.fullmatch(RUNTIMES, name)] == []
    assert re.findall(r"\(SONAME\).*\[(.*)\]", entries) == ["libsamebit.so.1"]
    assert "PATH)" not in entries


@both_builds
def test_stripped_library_is_small(preset, install):
    assert install(preset).library.stat().st_size <= LARGEST_BYTES[preset]


@on_x86
def test_nothing_throws_through_the_kernels_that_have_no_unwind_tables():
    objects = list(build_folder("aarch64").glob("kernels/**/isa/*.o"))
    assert objects
    called = call("aarch64-linux-gnu-nm", "--undefined-only", "--demangle", "-j", *objects).splitlines()
    assert [name for name in called if re.search(r"operator new|throw|\(", name)] == []


def library_commands(folder):
    """How a build in `folder`, or in its subfolder samebit, compiles each unit of the library."""
    commands = {}
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        command = re.sub(rf" -Werror(?= )|{re.escape(str(folder))}(/samebit)?", "", entry["command"])
        flags, _, files = command.partition(" -o ")
        product = files.split()[0].removeprefix("samebit/")
        if product.startswith(LIBRARY_FOLDERS):
            commands[product] = flags.split()
    assert all(any(product.startswith(part) for product in commands) for part in LIBRARY_FOLDERS)
    return commands


@pytest.mark.parametrize(
    ("preset", "tested"), [("runtime", "release"), pytest.param("aarch64-runtime", "aarch64", marks=on_x86)]
)
def test_deployment_preset_compiles_the_library_that_is_tested(preset, tested, tmp_path):
    """So the sizes and the digests hold for it, and it need not be built as well."""
    call("cmake", "--preset", preset, "-B", tmp_path, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", cwd=harness.ROOT)
    assert library_commands(tmp_path) == library_commands(build_folder(tested))


@both_builds
def test_host_keeps_its_openmp_settings_and_floating_point_mode(preset, install, figure, tmp_path):
    installed = install(preset)
    program = installed.compile("gcc", PACKAGE / "host.c", tmp_path / "host", "-fopenmp", "-lm")
    pixels = ((np.arange(3 * 64 * 64) % 251 - 125) / 128).astype(np.float32).reshape(1, 3, 64, 64)
    assert installed.run(program, figure).strip() == harness.run(figure, [pixels]).digest


@pytest.fixture
def documented(figure, tmp_path):
    """Gives the program on a page of the docs, in a folder with its model, and what it must print."""
    shutil.copy(figure, tmp_path / "figure.sbit")
    mask = harness.run(figure, [np.zeros((1, 3, 256, 256), np.float32)]).outputs["mask"]

    def extract(language):
        page = (harness.ROOT / f"docs/reference/{language}.md").read_text()
        source = tmp_path / f"main.{language}"
        source.write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
        return source, f"mask[0] = {mask.flat[0]:g}\n"

    return extract


@pytest.mark.parametrize(
    ("language", "compiler", "standard", "package"),
    [
        ("c", "gcc", "c99", "samebit"),
        ("c", "gcc", "c99", "samebit-static"),
        ("cpp", "g++", "c++20", "samebit-static"),
    ],
)
def test_pkg_config(language, compiler, standard, package, install, documented, tmp_path):
    source, expected = documented(language)
    program = install().compile(compiler, source, tmp_path / "main", f"-std={standard}", package=package)
    assert install().run(program, cwd=tmp_path) == expected
    assert ("libsamebit" in call("readelf", "--dynamic", program)) == (package == "samebit")


def build_c_project(folder, documented, *options):
    source, expected = documented("c")
    call("cmake", "-S", PACKAGE, "-B", folder, "-GNinja", f"-DPROGRAM={source}", *options)
    call("cmake", "--build", folder)
    for program in ("with_samebit", "with_shared"):
        assert call(folder / program, cwd=source.parent) == expected


def test_find_package(install, documented, tmp_path):
    build_c_project(tmp_path / "build", documented, f"-DCMAKE_PREFIX_PATH={install().prefix}")


def test_add_subdirectory(documented, tmp_path):
    """The commands are shown to be those of the release build, so its objects are copied, to save minutes."""
    folder = tmp_path / "build"
    settings = {
        "SAMEBIT_SOURCE": harness.ROOT,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG",
        "CMAKE_CXX_COMPILER_LAUNCHER": f"{PACKAGE / 'copy_object'};{build_folder('release')}",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
    }
    build_c_project(folder, documented, *(f"-D{name}={value}" for name, value in settings.items()))
    assert library_commands(folder) == library_commands(build_folder("release"))
    assert not (folder / "samebit/converter").exists()
    call("cmake", "--install", folder, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


@both_builds
def test_debian_package(preset, tmp_path):
    harness.require("dpkg-shlibdeps", "install dpkg-dev")
    call("cpack", "--config", build_folder(preset) / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("samebit_*.deb")
    architecture = "arm64" if preset == "aarch64" else call("dpkg", "--print-architecture").strip()
    assert call("dpkg-deb", "--field", package, "Architecture").strip() == architecture
    version = call("dpkg-deb", "--field", package, "Version").strip()
    assert (version, f"samebit {version}") == (
        samebit.__version__,
        harness.samebit("--version").stdout.strip(),
    )
    depends = set(re.findall(r"lib[\w+.-]+", call("dpkg-deb", "--field", package, "Depends")))
    assert depends >= {"libc6", "libgomp1", "libstdc++6"}

    call("dpkg-deb", "--extract", package, tmp_path / "root")
    installed = Installation(preset, tmp_path / "root/usr")
    assert installed.library.stat().st_size <= LARGEST_BYTES[preset]
    assert "Apache" in (installed.prefix / "share/doc/samebit/licences/libflatbuffers-dev.txt").read_text()
    assert (installed.prefix / "bin/samebit").exists() == (preset == "release")
    installed.compile("gcc", PACKAGE / "host.c", tmp_path / "host", "-fopenmp", "-lm")


@pytest.fixture
def frame(figure, tmp_path):
    """A PPM file that is not of the model's size, and the digest that the command gives for it."""
    picture = Image.open(harness.FIGURE / "figure.png").convert("RGB").resize((96, 80))
    picture.save(tmp_path / "frame.ppm")
    picture.save(tmp_path / "frame.png")
    flags = ["--input-shape", "1,3,64,64", "--mean", "127.5,127.5,127.5", "--std", "127.5,127.5,127.5"]
    sbit = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, *flags)
    digest = harness.run(sbit, [tmp_path / "frame.png"], "--fit", "stretch").digest
    printed = f"mask: float32 1 1 64 64\nheatmaps: float32 1 13 8 8\ndigest: {digest}\n"
    return [sbit, tmp_path / "frame.ppm"], printed


@both_builds
def test_minimal_example_prints_the_digest_of_the_command(preset, install, frame, tmp_path):
    arguments, printed = frame
    program = install(preset).compile("gcc", EXAMPLES / "minimal.c", tmp_path / "minimal", "-std=c99")
    assert install(preset).run(program, *arguments) == printed


def test_python_example_of_the_first_release_runs(first_release, figure):
    line = [first_release / "examples/frame_rate.py", figure, "mask", "mask", harness.FIGURE / "figure.png"]
    printed = call(sys.executable, *line, "--seconds=0", PYTHONPATH=Path(samebit.__file__).parent.parent)
    assert "frames per second over 1 frames" in printed


def test_examples_build_against_the_installed_package(sources, install, frame, tmp_path):
    folder = tmp_path / "examples"
    flags = [f"-DCMAKE_{language}_FLAGS={' '.join(STRICT)}" for language in ("C", "CXX")]
    call(
        "cmake",
        "-S",
        sources / "examples",
        "-B",
        folder,
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={install().prefix}",
        *flags,
    )
    call("cmake", "--build", folder)
    arguments, printed = frame
    assert call(folder / "minimal", *arguments) == printed

    picture = tmp_path / "figure.ppm"
    Image.open(harness.FIGURE / "figure.png").convert("RGB").resize((300, 260)).save(picture)
    flags = ["--input-shape", "1,3,256,256", "--mean", "127.5", "--std", "127.5"]
    sbit = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, *flags)
    pixels = samebit.read_image(picture)
    session = samebit.InferenceSession(sbit)

    def results(fit):
        tensor, mapping = samebit.Preprocessor(session, fit=fit).prepare(pixels, "rgb")
        return mapping, *session.run(None, {"image": tensor})

    def painted(example, *options):
        printed = call(folder / example, sbit, picture, tmp_path / "out.ppm", *options)
        return (samebit.read_image(tmp_path / "out.ppm") != pixels).any(2), printed

    mapping, mask, heatmaps = results("stretch")
    levels = samebit.decode_mask(mapping, mask)
    changed, _ = painted("overlay", "mask", "mask")
    assert levels.max() > 128 and changed[levels > 128].all() and not changed[levels == 0].any()
    changed, _ = painted("overlay", "heatmaps", "labels")
    assert (changed == (samebit.decode_labels(mapping, heatmaps) != 0)).all()

    mapping, _, heatmaps = results("letterbox")
    points = samebit.decode_heatmaps(mapping, heatmaps)
    changed, printed = painted("skeleton", "heatmaps")
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), points, rtol=1e-5)
    x, y, _ = np.vstack([points, points[[2, 3]].mean(0)]).astype(int).T  # With the middle of a forearm.
    assert changed[y, x].all() and changed.mean() < 0.1


@both_builds
def test_a_picture_becomes_keypoints_in_thirty_lines_of_c(preset, install, tmp_path):
    assert len((EXAMPLES / "people.c").read_text().splitlines()) <= 30
    sbit = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, "--task", harness.FIGURE / "task.json")
    Image.open(harness.FIGURE / "figure.png").save(tmp_path / "figure.ppm")
    installed = install(preset)
    line = [installed.compile("gcc", EXAMPLES / "people.c", tmp_path / "people", "-std=c99"), sbit]
    with (tmp_path / "figure.ppm").open() as picture:
        printed = installed.run(*line, stdin=picture)
    (found,) = samebit.Predictor(sbit).predict(tmp_path / "figure.ppm")
    assert printed.split() == [
        "figure",
        f"{found.score:.2f}:",
        *(f"{x:.1f},{y:.1f}" for x, y, _ in found.keypoints),
    ]
