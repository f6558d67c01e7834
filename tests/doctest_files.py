"""Lets pytest select and run the C++ tests. Each source file is one test in each preset that builds it."""

import os
import re
import subprocess

import pytest

import builds
import harness
import machine

# These programs hold each instruction set to the references.
ON_EVERY_INSTRUCTION_SET = ("kernels", "session")


def case_names(path):
    return re.findall(r'TEST_CASE\w*\(\s*"([^"]*)"', path.read_text())


def is_test_file(path):
    # test_vulkan.py runs the program of gpu/, on each of its devices.
    return path.suffix == ".cpp" and path.parent.name != "gpu" and "TEST_CASE" in path.read_text()


def chosen_presets(config):
    """Those of --preset; else the release preset for a selection of tests, and all for the whole suite."""
    if config.getoption("--preset"):
        return config.getoption("--preset")
    if config.getoption("keyword") or config.args_source == pytest.Config.ArgsSource.ARGS:
        return ["release"]
    return ["release", "sanitize", "aarch64", *(["clang"] if config.getoption("--thorough") else [])]


class DoctestFile(pytest.File):
    def collect(self):
        self.extra_keyword_matches.update(case_names(self.path))
        folder = self.path.parent.name
        for preset in chosen_presets(self.config):
            built = builds.setting(preset, "SAMEBIT_UNIT_TESTS")
            if built and folder not in built.split(";"):
                continue
            if folder not in ON_EVERY_INSTRUCTION_SET:
                yield DoctestRun.from_parent(self, name=preset, preset=preset)
                continue
            is_native = preset != "aarch64"
            isas = machine.instruction_sets() if is_native else list(machine.INSTRUCTION_SETS["aarch64"])
            yield DoctestRun.from_parent(self, name=f"{preset}[{'+'.join(isas)}]", preset=preset, isas=isas)
            for isa in machine.missing_instruction_sets() if is_native else []:
                skipped = DoctestRun.from_parent(self, name=f"{preset}[{isa}]", preset=preset, isas=[isa])
                skipped.add_marker(machine.lacks(isa))
                yield skipped


class DoctestRun(pytest.Item):
    def __init__(self, *, preset, isas=None, **arguments):
        super().__init__(**arguments)
        self.preset, self.isas = preset, isas

    def runtest(self):
        emulator = builds.QEMU_AARCH64 if self.preset == "aarch64" else []
        program = builds.program(self.preset, f"test_{self.path.parent.name}")
        done = subprocess.run(
            [*emulator, program, f"--source-file=*{self.path.relative_to(builds.ROOT)}"],
            env={name: value for name, value in os.environ.items() if name != "SAMEBIT_DEVICE"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=harness.TIMEOUT_SECONDS,
        )
        if done.returncode != 0:
            pytest.fail(done.stdout[-20_000:], pytrace=False)
        if not re.search(r"test cases: +[1-9]", done.stdout):
            pytest.fail(f"{program} has no test case of this file", pytrace=False)
        if self.isas and f"instruction sets of this CPU: {' '.join(self.isas)}\n" not in done.stdout:
            pytest.fail(f"{self.isas} should have been tried:\n{done.stdout}", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.nodeid
