"""The checks of ./dev lint fail on planted faults."""

import subprocess
import sys

import pytest

import builds

pytestmark = pytest.mark.without_command

SOUND = {
    "kernels/conv.hpp": "#include <cstddef>",
    "runtime/include/samebit/model.hpp": '#include "samebit/result.hpp"',
    "runtime/include/samebit/result.hpp": "",
    "runtime/base/shape.hpp": "",
    "runtime/cpu/executor.hpp": '#include "kernels/conv.hpp"\n#include "runtime/base/shape.hpp"',
    "runtime/session/backend.hpp": '#include "samebit/model.hpp"',
    "gpu/backend.cpp": '#include "runtime/session/backend.hpp"',
    "gpu/shaders/module.comp": '#include "math.glsl"',
    "gpu/shaders/math.glsl": "",
    "converter/convert.cpp": '#include "converter/passes/passes.hpp"',
    "converter/passes/passes.hpp": "",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")


def check(script, *arguments):
    line = [sys.executable, builds.ROOT / ".ci" / script, *arguments]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.stderr == ""
    return done.returncode, done.stdout


def test_sound_includes_pass(tmp_path):
    write(tmp_path, SOUND)
    assert check("includes.py", tmp_path) == (0, f"0 faults in the includes of {len(SOUND)} files\n")


@pytest.mark.parametrize(
    ("file", "included", "message"),
    [
        ("runtime/base/shape.hpp", '"runtime/cpu/executor.hpp"', "in a circle"),
        ("runtime/include/samebit/result.hpp", "<samebit/model.hpp>", "in a circle"),
        ("gpu/shaders/math.glsl", '"module.comp"', "in a circle"),
        ("runtime/base/shape.hpp", '"../cpu/executor.hpp"', "from the top of the repository"),
        ("converter/convert.cpp", '"passes/passes.hpp"', "from the top of the repository"),
        ("runtime/include/samebit/model.hpp", '"runtime/base/shape.hpp"', "includes the private"),
        ("kernels/conv.hpp", '"samebit/result.hpp"', "kernels/ must not depend on"),
        ("gpu/backend.cpp", '"runtime/cpu/executor.hpp"', "gpu/backend.cpp -> runtime/cpu/executor.hpp"),
        (
            "runtime/session/backend.hpp",
            '"runtime/cpu/executor.hpp"',
            "gpu/backend.cpp -> runtime/session/backend.hpp -> runtime/cpu/executor.hpp",
        ),
    ],
)
def test_a_wrong_include_fails(file, included, message, tmp_path):
    write(tmp_path, SOUND | {file: f"#include {included}"})
    status, printed = check("includes.py", tmp_path)
    assert status == 1 and message in printed and "\n1 faults" in printed


PROJECT = """cmake_minimum_required(VERSION 3.25)
project(planted CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall)
add_library(planted OBJECT first.cpp second.cpp)
set_target_properties(planted PROPERTIES UNITY_BUILD ON)"""


def test_tidy_names_the_file_and_line_of_a_finding_in_a_unity_unit(tmp_path):
    builds.require("clang-tidy-22", "run ./dev lint")
    start = "#include <cstddef>\n"
    write(tmp_path, {"CMakeLists.txt": PROJECT, "first.cpp": start + "int one() { return 1; }"})

    def tidy(second):
        write(tmp_path, {"second.cpp": start + second})
        for line in (["-GNinja", "-B", "build"], ["--build", "build"]):
            subprocess.run(["cmake", *line], cwd=tmp_path, check=True)
        return check("tidy.py", tmp_path / "build", "--cache", tmp_path / "passes")

    assert tidy("double half(int x) { return x / 2.0; }") == (0, "clang-tidy has findings in 0 of 1 units\n")
    # Clang looks for unused constants only in the file that it is given, and not in those that it includes.
    status, printed = tidy(start + "constexpr int kUnused = 1;\ndouble half(int x) { return 1.0 * (x / 2); }")
    assert status == 1
    findings = [line for line in printed.splitlines() if ": error: " in line]
    checks = ["duplicate-include", "unused-const-variable", "integer-division"]
    for number, (finding, name) in enumerate(zip(findings, checks, strict=True), 2):
        assert finding.startswith(f"{tmp_path}/second.cpp:{number}:") and name in finding
