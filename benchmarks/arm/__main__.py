"""Estimates the cycles of samebit and other runtimes on a Cortex-A55 and a Cortex-A76. It times nothing."""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from report import Data

from arm import tables
from arm.cycles import CORES
from arm.guests import Guests
from arm.measure import Estimate, Estimator
from cases import Case, Model, choose_models

PEERS = ["ncnn", "mnn", "onnxruntime", "litert"]
# samebit's precisions, and the peers' that they are compared with. A peer takes a quantized model as it is.
PRECISIONS = {"fp32": "fp32", "fp16-math": "fp16", "int8": "fp32"}


def parse_arguments() -> tuple[argparse.Namespace, list[Model]]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--arm", action="store_true", required=True)
    add("models", nargs="*", metavar="MODEL", help="as without --arm")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="by default all")
    add(
        "--precision",
        nargs="+",
        choices=PRECISIONS,
        default=["fp32", "fp16-math"],
        help="default: fp32 fp16-math",
    )
    add("--layers", action="store_true", help="also give samebit's cycles for each layer")
    add("--unchecked", action="store_true", help="skip the slow runs that check the outputs")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    options = parser.parse_args()
    try:
        return options, choose_models(options.models)
    except ValueError as error:
        parser.error(str(error))


def estimate(estimator: Estimator, case: Case, precision: str, options: argparse.Namespace) -> Data:
    ours, parts = estimator.samebit(case, precision, options.layers)
    runtimes = {"samebit": dict.fromkeys(CORES, ours)}
    for peer in options.peers:
        if precision == "int8" and not case.is_quantized:
            runtimes[peer] = dict.fromkeys(CORES, Estimate(failure="the model is not quantized"))
        else:
            runtimes[peer] = estimator.peer(case, peer, PRECISIONS[precision])
    figures = {name: {core: asdict(found[core]) for core in CORES} for name, found in runtimes.items()}
    return {"model": case.model.name, "runtimes": figures, **parts}


def main() -> int:
    options, models = parse_arguments()
    results: dict[str, list[Data]] = {precision: [] for precision in options.precision}
    with (
        tempfile.TemporaryDirectory(prefix="samebit-bench-") as scratch,
        closing(Guests(Path(scratch))) as guests,
    ):
        estimator = Estimator(guests, not options.unchecked)
        for number, model in enumerate(models, 1):
            print(f"[{number}/{len(models)}] {model.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                case = Case(model, Path(folder))
                for precision, rows in results.items():
                    rows.append(estimate(estimator, case, precision, options))
    print(tables.markdown(results))
    if options.json:
        options.json.write_text(json.dumps({"estimated": True, "precisions": results}, indent=1) + "\n")
    return int(any(row["runtimes"]["samebit"]["A76"]["failure"] for rows in results.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
