"""usage: python3 -m tools.profiles COMMAND SOURCES ...; docs/profiles.md walks through a new release."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from . import attention, bind, classes, extract, laws, loaders, names, rocm, sglang
from .source import find_releases

DATA = Path(__file__).resolve().parents[2] / "rules" / "data"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.profiles")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of law files")
    parser.add_argument("--engine", choices=("vllm", "sglang"), default="vllm", help="whose sources they are")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary)
        sub.add_argument("sources", type=Path, help="a folder of unpacked releases, each VERSION/ENGINE")
        return sub

    command("extract", "write ENGINE/extracted.laws, and vllm/loaders.laws")
    command("attention", "write vllm/backends.laws")
    command("names", "write vllm/names.laws")
    command("rocm", "write vllm/rocm.laws")
    command("bind", "rewrite the `binds` lines").add_argument("files", nargs="*", type=Path)
    command("show", "print where each marker holds").add_argument("laws", nargs="+")
    command("diff", "print how a law's source changed").add_argument("laws", nargs="+")
    defaults = commands.add_parser("classes", help="write classes.laws")
    defaults.add_argument("transformers", type=Path, help="the folder of the transformers package")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> Iterator[str]:
    of_sglang = arguments.engine == "sglang"
    files = sorted(path for path in arguments.data.rglob("*.laws") if (path.parent.name == "sglang") == of_sglang)
    if of_sglang and arguments.command not in ("extract", "bind", "show", "diff"):
        raise ValueError(f"{arguments.command} is only for vLLM")
    known = {law.name: law for path in files for law in laws.parse(path)}
    if arguments.command == "classes":
        (arguments.data / "classes.laws").write_text(classes.render(arguments.transformers, known["shape.families"]))
        return
    releases = find_releases(arguments.sources, arguments.engine)
    if arguments.command == "extract" and of_sglang:
        (arguments.data / "sglang" / "extracted.laws").write_text(extract.render(releases, sglang.EXTRACTED))
    elif arguments.command == "extract":
        (arguments.data / "vllm" / "extracted.laws").write_text(extract.render(releases))
        (arguments.data / "vllm" / "loaders.laws").write_text(loaders.render(releases))
    elif arguments.command == "attention":
        text = extract.render_laws("attention", [], attention.EXTRACTED, releases)
        (arguments.data / "vllm" / "backends.laws").write_text(text)
    elif arguments.command == "names":
        (arguments.data / "vllm" / "names.laws").write_text(extract.render_laws("names", [], names.NAMES, releases))
    elif arguments.command == "rocm":
        (arguments.data / "vllm" / "rocm.laws").write_text(extract.render_laws("rocm", [], rocm.EXTRACTED, releases))
    elif arguments.command == "bind":
        for path in arguments.files or files:
            yield from bind.rebind(path, releases)
    else:
        report = bind.marker_report if arguments.command == "show" else bind.history
        for name in arguments.laws:
            if name not in known:
                raise ValueError(f"no law is named {name}")
            yield from report(known[name], releases)


def main() -> int:
    try:
        for line in run(parse_arguments()):
            print(line)
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
