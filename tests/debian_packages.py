"""Unpacks Debian's packages in a folder, of any architecture or suite, without installing them."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def mirror() -> str:
    """The one that this machine takes its own release from."""
    release = f"Release: {platform.freedesktop_os_release()['VERSION_CODENAME']}"
    return output_of("apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", release).split()[
        0
    ]


def unpack(folder: Path, packages: Sequence[str], architecture: str, suite: str | None = None) -> None:
    """With all that they depend on. apt keeps its state for this apart from the machine's own."""
    state = folder / "apt"
    for part in ("lists/partial", "archives/partial", "sources"):
        (state / part).mkdir(parents=True)
    (state / "status").touch()
    settings = [f"APT::Architecture={architecture}", f"APT::Architectures={architecture}"]
    settings += [f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}"]
    if suite:
        (state / "sources.list").write_text(f"deb {mirror()} {suite} main\n")
        settings += [f"Dir::Etc::SourceList={state}/sources.list", f"Dir::Etc::SourceParts={state}/sources"]
    apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root", *(f"-o{setting}" for setting in settings)]
    output_of(*apt, "update")
    output_of(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    for package in state.glob("archives/*.deb"):
        output_of("dpkg-deb", "--extract", package, folder)
    shutil.rmtree(state)
