"""Runs the fuzz targets one after another. See docs/development.md."""

import argparse
import hashlib
import re
import resource
import subprocess
import sys
from pathlib import Path

import seeds

BUILD = Path(__file__).resolve().parents[2] / "build"
# Each target's seeds, and the longest input that is tried.
TARGETS = {
    "sbit": (seeds.sbit_files, 8192),
    "onnx": (seeds.onnx_files, 4096),
    "plan": (seeds.plan_files, 4096),
    "tensors": (seeds.tensors_files, 2048),
}


def corpus_of(target: str) -> Path:
    """The folder of seeds and of all that earlier runs added to them."""
    make_seeds, longest = TARGETS[target]
    corpus = BUILD / "fuzz" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in make_seeds():
        if len(seed) <= longest:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    return corpus


def fuzz(target: str, minutes: float) -> bool:
    """Returns whether the time passed without a finding."""
    corpus = corpus_of(target)
    log = corpus.with_suffix(".log")
    flags = {
        "max_total_time": max(round(minutes * 60), 1),
        "max_len": TARGETS[target][1],
        "timeout": 120,
        "malloc_limit_mb": 64,
        "print_final_stats": 1,
        "artifact_prefix": f"{corpus}-",
    }
    print(f"Fuzzing {target} for {minutes:g} minutes; the log is {log}", flush=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with log.open("w") as output:
        line = [
            str(BUILD / f"sanitize/bin/fuzz_{target}"),
            *(f"-{k}={v}" for k, v in flags.items()),
            str(corpus),
        ]
        status = subprocess.run(line, stdout=output, stderr=output).returncode
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    lines = log.read_text(errors="replace").splitlines()
    if status != 0:
        print("\n".join(each for each in lines if not re.match(r"#\d+\t|INFO: ", each)), file=sys.stderr)
        return False
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{next(each for each in lines if each.startswith('Done '))}, {seconds:.0f} s of CPU: no finding")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--target", choices=list(TARGETS), action="append", help="default: all")
    parser.add_argument("--minutes", type=float, default=20, help="for each target; default: 20")
    options = parser.parse_args()
    passed = [fuzz(target, options.minutes) for target in options.target or TARGETS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
