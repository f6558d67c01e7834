"""Compiles models' shaders with real GPU drivers, and prints static figures. It needs no GPU."""

import argparse
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from report import show, table

from cases import choose_models
from gpu_compilers import peer
from gpu_compilers.drivers import DRIVERS
from gpu_compilers.figures import Figures, measure
from gpu_compilers.files import FORMS, file_of

HEADINGS = [
    "GPU",
    "File",
    "Pipelines",
    "Longest",
    "Products that spill",
    "Others that spill",
    "Registers",
    "Instructions per multiply-add",
    "Loads per multiply-add",
    "Exact over relaxed",
]


def describe(figures: Figures) -> list[str]:
    mean = figures.mean_cost_of_exact
    return [
        str(figures.pipelines),
        f"{figures.longest:,}",
        str(len(figures.spilling)),
        str(len(figures.others_spilling)),
        f"{figures.registers:.0f}",
        show(figures.instructions_per_multiply_add),
        show(figures.loads_per_multiply_add),
        f"{mean:.2f}× (at most {max(figures.cost_of_exact.values()):.2f}×)" if mean else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --gpu-compilers", description=__doc__)
    add = parser.add_argument
    add("--gpu-compilers", action="store_true", help=argparse.SUPPRESS)
    add("models", nargs="*", metavar="MODEL", help="as for ./dev bench")
    add("--gpus", nargs="+", choices=DRIVERS, default=list(DRIVERS), help="by default all")
    add("--forms", nargs="+", choices=FORMS, help="by default all, but the tuned ones only where they matter")
    add("--peers", nargs="*", choices=["ncnn"], default=["ncnn"], help="by default ncnn")
    add("--json", type=Path, metavar="FILE", help="also write samebit's figures to this file")
    options = parser.parse_args()
    try:
        models = choose_models(options.models)
    except ValueError as error:
        parser.error(str(error))

    rows = [
        (gpu, form)
        for gpu in options.gpus
        for form in options.forms or FORMS
        if options.forms or DRIVERS[gpu].counts_emulation or not form.startswith("tuned")
    ]
    with (
        tempfile.TemporaryDirectory(prefix="samebit-bench-") as scratch,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        files = {
            form: {model.name: file_of(model, form, Path(scratch)) for model in models} for _, form in rows
        }
        found = list(pool.map(lambda row: measure(DRIVERS[row[0]], files[row[1]]), rows))
        print(
            "These figures are static: they are what each driver's compiler reports, and nothing was run.\n"
        )
        cells = [
            [DRIVERS[gpu].title, form, *describe(each)] for (gpu, form), each in zip(rows, found, strict=True)
        ]
        print(table(HEADINGS, cells))
        for (gpu, form), each in zip(rows, found, strict=True):
            if names := each.spilling + each.others_spilling:
                print(f"- On {DRIVERS[gpu].title}, in {form}, these spill: {', '.join(names)}")
        if options.json:
            entries = [
                {"gpu": gpu, "form": form} | asdict(each)
                for (gpu, form), each in zip(rows, found, strict=True)
            ]
            options.json.write_text(json.dumps(entries, indent=1) + "\n")
        if options.peers:
            print(peer.compare([DRIVERS[gpu] for gpu in options.gpus], Path(scratch)))


if __name__ == "__main__":
    main()
