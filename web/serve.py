"""Serves the page that runs samebit in a browser, to this machine alone."""

import argparse
import contextlib
import functools
import http.server
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class Handler(http.server.SimpleHTTPRequestHandler):
    extensions_map = {".js": "text/javascript", ".wasm": "application/wasm"}
    isolates = True

    def end_headers(self) -> None:
        if self.isolates:  # Browsers allow threads only with these.
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def assemble(site: Path) -> None:
    figure = ROOT / "examples/figure"
    shutil.copytree(ROOT / "web/page", site / "page")
    shutil.copytree(ROOT / "build/web/package", site / "package")
    shutil.copy(figure / "figure.png", site / "page/example.png")
    (site / "index.html").write_text('<!doctype html><meta http-equiv="refresh" content="0; url=page/">')
    convert: list[str | Path] = [ROOT / "build/release/bin/samebit", "convert", figure / "figure.onnx"]
    flags: list[str | Path] = ["--task", figure / "task.json", "-o", site / "page/example.sbit"]
    subprocess.run(convert + flags, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev web", description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes any free one")
    parser.add_argument("--no-isolation", action="store_true", help="as a plain host would, without threads")
    flags = parser.parse_args()
    Handler.isolates = not flags.no_isolation
    with tempfile.TemporaryDirectory() as site:
        assemble(Path(site))
        handler = functools.partial(Handler, directory=site)
        try:
            server = http.server.ThreadingHTTPServer(("127.0.0.1", flags.port), handler)
        except (OSError, OverflowError) as error:
            parser.error(f"cannot serve on port {flags.port} ({error}); choose another with --port")
        print(f"Open http://localhost:{server.server_port}/page/ and end with Ctrl-C", flush=True)
        with server, contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
