"""Times samebit against other runtimes, and prints Markdown tables. Run it as ./dev bench."""

import argparse
import importlib.metadata
import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import report
import stress
from process import Failed
from race import Entrant, race
from runtimes import PEERS, RUNTIMES

import harness
from cases import Case, Model, choose_models


def parse_arguments() -> tuple[argparse.Namespace, list[Model]]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help='"benchmark" (the default: that set of SAMEBIT_MODELS), "people" or "quantized" '
        '(the folders beside it), "heavy" (from ./dev exports), "demo" (the default without SAMEBIT_MODELS), '
        "a model's folder, or a part of its name",
    )
    add("--peers", nargs="*", choices=PEERS, help="by default all")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--seconds", type=float, default=0.6, help="for each runtime, model and thread count; default: 0.6")
    add("--isa", choices=["auto", "avx2"], default="auto", help="avx2 holds every runtime to AVX2")
    add("--arm", action="store_true", help="estimate cycles on Arm instead; see --arm --help")
    add("--gpu-compilers", action="store_true", help="compile the shaders for GPUs instead; see its --help")
    add(
        "--precision",
        nargs="+",
        choices=["fp16", "fp16-math", "int8"],
        default=[],
        help="adds columns for samebit",
    )
    add(
        "--device",
        default="cpu",
        help="vulkan or vulkan:N times relaxed and exact numerics against ncnn there",
    )
    add("--scaling", action="store_true", help="also run models of dynamic size at ten times the pixels")
    add("--contention", action="store_true", help="also run with more threads than cores, and twice at once")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    options = parser.parse_args()
    if options.device != "cpu":
        if options.scaling or options.contention or set(options.peers or ()) - {"ncnn"}:
            parser.error("on a GPU there is no --scaling or --contention, and the only peer is ncnn")
        options.peers = ["ncnn"] if options.peers is None else options.peers
        options.threads = options.threads[-1:]
    if options.peers is None:
        options.peers = PEERS
    if min(options.threads) < 1 or not options.seconds >= 0:
        parser.error("--threads must be positive, and --seconds must not be negative")
    try:
        models = choose_models(options.models)
    except ValueError as error:
        parser.error(str(error))
    if options.scaling and not any(model.free_axes for model in models):
        parser.error('--scaling needs a model of dynamic height and width, such as "demo"')
    return options, models


def describe_machine(isa: str) -> report.Data:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return {
        "cpu": names[0].partition(": ")[2] if names else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "isa": isa,
        "peak_gflops": float(subprocess.check_output([harness.COMMAND.with_name("fma_peak"), isa])),
    }


def describe_gpu(wanted: str) -> report.Data:
    """Since "vulkan" alone may be any of them, this also finds its id."""
    found = json.loads(harness.samebit("devices", "--json").stdout)["devices"][1:]
    found.sort(
        key=lambda device: (
            "discrete GPU" not in device["features"],
            "software on the CPU" in device["features"],
        )
    )
    for device in found:
        if wanted in ("vulkan", device["id"]):
            return dict(device)
    sys.exit(f"there is no device {wanted}; see `samebit devices`")


def compare(case: Case, threads: int, options: argparse.Namespace) -> report.Data:
    device = options.device
    entrants = [Entrant("samebit", "fp32", device)]
    if device != "cpu":
        entrants.append(Entrant("samebit", "fp32", device, "exact"))
    entrants += [replace(entrants[-1], precision=precision) for precision in options.precision]
    entrants += [Entrant(peer, device=device) for peer in options.peers]
    figures = {}
    for entrant, result in race(case, entrants, threads, options.isa, options.seconds).items():
        figures[entrant.title] = report.describe(result)
        if options.precision and entrant.runtime == "samebit" and not result.failure:
            flags = "--seconds", "0.001", "--threads", str(threads), "--isa", options.isa, "--device", device
            run = case.samebit_report("bench", *flags, precision=entrant.precision)
            figures[entrant.title]["arena_bytes"] = run["arena_bytes"]
    return {"model": case.model.name, "flops": case.flops, "runtimes": figures}


def main() -> int:
    options, models = parse_arguments()
    packages = [name for peer in options.peers for name in RUNTIMES[peer].distributions]
    results: report.Data = {
        "machine": describe_machine(options.isa),
        "versions": {"samebit": harness.samebit("--version").stdout.split()[-1]}
        | {name: importlib.metadata.version(name) for name in packages},
        "comparisons": [{"threads": threads, "rows": []} for threads in options.threads],
        "scaling": {},
        "contention": {},
    }
    if options.device != "cpu":
        results["gpu"] = describe_gpu(options.device)
        options.device = results["gpu"]["id"]
    failed = False
    for number, model in enumerate(models, 1):
        print(f"[{number}/{len(models)}] {model.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="samebit-bench-") as scratch:
            case = Case(model, Path(scratch))
            for section in results["comparisons"]:
                section["rows"].append(compare(case, section["threads"], options))
                failed |= "failure" in section["rows"][-1]["runtimes"][report.OURS]
            try:
                if options.scaling and model.free_axes:
                    factors = stress.scaling(case, options.threads[0], options.isa, options.seconds)
                    results["scaling"][model.name] = factors
                if options.contention:
                    results["contention"][model.name] = stress.contention(case, options.isa, options.seconds)
            except Failed as failure:
                print(f"samebit failed on {model.name}: {failure}", file=sys.stderr)
                failed = True
    for section in results["comparisons"]:
        section["summary"] = report.summarize(section["rows"])
    print(report.markdown(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
