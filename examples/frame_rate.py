"""Reports the frames per second of a model on a sequence of frames, from pixels to a result at their size."""

import argparse
import statistics
import time
from pathlib import Path

import samebit

DECODERS = {"mask": samebit.decode_mask, "labels": samebit.decode_labels, "heatmaps": samebit.decode_heatmaps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .sbit file that was converted with --mean and --std")
    parser.add_argument("output", help="the name of the output to decode")
    parser.add_argument("kind", choices=DECODERS, help="what to decode it as")
    parser.add_argument("frames", type=Path, nargs="+", help="PNG, JPEG or PPM files, played in a loop")
    parser.add_argument("--fit", default="letterbox", help="stretch, crop or letterbox (default)")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=3)
    arguments = parser.parse_args()

    session = samebit.InferenceSession(arguments.model, threads=arguments.threads)
    preprocessor = samebit.Preprocessor(session, fit=arguments.fit)
    name = session.get_inputs()[0].name
    frames = [samebit.read_image(path) for path in arguments.frames]

    def process(number: int) -> tuple[float, float, float]:
        start = time.perf_counter()
        tensor, mapping = preprocessor.prepare(frames[number % len(frames)], "rgb")
        prepared = time.perf_counter()
        (output,) = session.run([arguments.output], {name: tensor})
        ran = time.perf_counter()
        DECODERS[arguments.kind](mapping, output)  # type: ignore[operator]
        return prepared - start, ran - prepared, time.perf_counter() - ran

    process(0)  # The first run also plans.
    times: list[tuple[float, float, float]] = []
    start = time.perf_counter()
    while len(times) < len(frames) or time.perf_counter() - start < arguments.seconds:
        times.append(process(len(times)))
    print(f"{len(times) / (time.perf_counter() - start):.1f} frames per second over {len(times)} frames")
    for stage, seconds in zip(("prepare", "run", "decode"), zip(*times, strict=True), strict=True):
        print(f"  {stage:8}{1000 * statistics.median(seconds):8.2f} ms (median)")


if __name__ == "__main__":
    try:
        main()
    except samebit.Error as error:
        raise SystemExit(f"error: {error}") from None
