"""The Vulkan drivers of Debian's unstable suite, in the cache. The system's own are never touched."""

import fcntl
import shutil
import sys

import debian_packages
import harness

PACKAGES = ("mesa-vulkan-drivers", "mesa-drm-shim", "vulkan-validationlayers")
# By Debian's name of the architecture: the folder of its libraries, and their loader.
SYSTEMS = {
    "amd64": ("usr/lib/x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
    "arm64": ("usr/lib/aarch64-linux-gnu", "ld-linux-aarch64.so.1"),
}


def prepare(architecture):
    root = harness.CACHE / "mesa" / architecture
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "complete").exists():
            print(f"Unpacking Mesa in {root}", file=sys.stderr)
            shutil.rmtree(root, ignore_errors=True)
            debian_packages.unpack(root, PACKAGES, architecture, "unstable")
            (root / "complete").touch()
    return root


def launcher(architecture, driver, shim=None, layers=None, more_libraries=()):
    """The start of a command that runs a program on one driver. With a `shim`, that needs no hardware.

    The driver is one of Mesa's by name, or the path of a manifest.
    """
    root = prepare(architecture)
    folder, loader = SYSTEMS[architecture]
    libraries = root / folder
    manifest = root / f"usr/share/vulkan/icd.d/{driver}_icd.json" if isinstance(driver, str) else driver
    return [
        "env",
        f"VK_ICD_FILENAMES={manifest}",
        f"VK_LAYER_PATH={layers or root / 'usr/share/vulkan/explicit_layer.d'}",
        f"MESA_SHADER_CACHE_DIR={root}/shaders",
        "VK_LOADER_LAYERS_DISABLE=~implicit~",
        # Pointer authentication, which this core lacks, would take most of the time.
        *(["qemu-aarch64", "-cpu", "cortex-a76"] if architecture == "arm64" else []),
        str(libraries / loader),
        *("--library-path", ":".join(map(str, [libraries, *more_libraries]))),
        *(["--preload", str(libraries / f"lib{shim}_noop_drm_shim.so")] if shim else []),
    ]
