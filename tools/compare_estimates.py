"""Compares the weights per GPU that Loadline estimates from a config alone with those that it reads from headers.

usage: python3 -m tools.compare_estimates PROGRAM [--schemes] FOLDER...

Each FOLDER has a subfolder for each model, with its config.json and its tensors.tsv. --schemes also tries each model
of tests/oracle in every quantization of its schemes.json. It also holds --as to the quantized models whose base is
there. It exits 1 if an estimate is off by more than 1% and gives no reason.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .oracle import listing, suite

SUITE = Path(__file__).resolve().parents[1] / "tests/oracle"
TOLERANCE = 0.01
SPLITS = {"h200": "", "2xh200": "-tp 2", "4xb200": "-tp 2 -pp 2", "8xa100-80gb": "-tp 8"}
WHAT_IFS = {"fp8": "fp8", "fp8-block": "fp8", "int8": "int8", "int4": "gptq", "nvfp4": "nvfp4", "mxfp4": "mxfp4"}
SIDE_FILE = "hf_quant_config.json"

Row = dict[str, Any]


@dataclass
class Result:
    model: str
    error: float | None  # the worst over the splits and pipeline stages; None where the headers give no figure
    reason: str | None  # why it may be further off than the tolerance

    @property
    def is_silently_off(self) -> bool:
        return self.error is not None and self.error > TOLERANCE and not self.reason


def check(program: Path, scratch: Path, folders: Sequence[Path], *flags: str) -> list[list[Row]]:
    """For each folder, a verdict for each split."""
    rows = [{"model": str(folder), "on": on, "args": args.split()} for folder in folders for on, args in SPLITS.items()]
    file = scratch / "deployments.json"
    file.write_text(json.dumps({"deployments": rows}))
    command = [str(program), "check", "--file", str(file), "--runtime", "vllm@0.35.0", "--json", *flags]
    environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "LOADLINE_LEDGER": str(scratch / "ledger")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    found = json.loads(done.stdout)["rows"]
    return [found[start : start + len(SPLITS)] for start in range(0, len(found), len(SPLITS))]


def weights(row: Row) -> list[int]:
    return [rank["weights_bytes"] for rank in (row["placement"] or {}).get("ranks") or []]


def worst_error(read: Iterable[Row], estimated: Iterable[Row]) -> float | None:
    errors = []
    for truth, guess in zip(map(weights, read), map(weights, estimated), strict=True):
        errors += [abs(b - a) / a for a, b in zip(truth, guess or [0] * len(truth), strict=False)]
    return max(errors, default=None)


def reason_of(folder: Path, row: Row) -> str | None:
    """A warning that the estimate is uncertain, or a part that it says it counted and that the files really lack."""
    warnings = {warning["code"]: warning["text"] for warning in row["warnings"]}
    with (folder / "model.safetensors").open("rb") as file:
        names = file.read(int.from_bytes(file.read(8), "little")).decode()
    for part, marks in {"an output head": ("head.",), "a vision tower": ("visual.", "vision_")}.items():
        if part in warnings["estimated"] and not any(mark in names for mark in marks):
            return f"the files leave out {part}"
    return warnings.get("estimate-uncertain")


def compare(program: Path, scratch: Path, folders: Sequence[Path]) -> list[Result]:
    configs = [scratch / "configs" / folder.name for folder in folders]
    for folder, config in zip(folders, configs, strict=True):
        shutil.copytree(folder, config, ignore=shutil.ignore_patterns("*.safetensors"))
    both = zip(folders, check(program, scratch, folders), check(program, scratch, configs, "--as=config"), strict=True)
    return [Result(each.name, worst_error(read, guess), reason_of(each, guess[0])) for each, read, guess in both]


def shape_of(folder: Path) -> str:
    config = json.loads((folder / "config.json").read_text())
    text = config.get("text_config", config)
    keys = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_experts", "vocab_size")
    return json.dumps([config["model_type"], *map(text.get, keys)])


def report_what_ifs(program: Path, scratch: Path, folders: Sequence[Path]) -> None:
    """Holds --as on an unquantized model to each quantized model of the same shape."""
    bases = {shape_of(folder): folder for folder in reversed(folders) if not is_quantized(folder)}
    for folder in folders:
        if not is_quantized(folder) or shape_of(folder) not in bases:
            continue
        (read,) = check(program, scratch, [folder])
        stored = read[0]["subject"]["checkpoint"]["quantization"]
        form = stored["method"] if stored["method"] in ("awq", "gptq") else WHAT_IFS.get(stored["format"])
        if form:
            (guess,) = check(program, scratch, [bases[shape_of(folder)]], "--as", form)
            print(
                f"--as {form} is {worst_error(read[:1], guess[:1]) or 0:.2%} from {folder.name} on one GPU, and up to "
                f"{worst_error(read, guess) or 0:.2%} when split ({stored['method']} {stored['format']}, groups of "
                f"{stored['group_size']}, in {', '.join(stored['quantized_classes'])})"
            )


def write_standin(source: Path, scratch: Path) -> Path:
    folder = scratch / source.parents[1].name / f"{source.parents[1].name}-{source.name}"
    folder.mkdir(parents=True)
    for name in ("config.json", SIDE_FILE):
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    listing.write_standin(folder / "model.safetensors", listing.read(source))
    return folder


def quantized_standins(scratch: Path) -> list[Path]:
    schemes = json.loads((SUITE / "schemes.json").read_text())
    plain = [path for path in sorted((SUITE / "models").iterdir()) if not is_quantized(path)]
    names = [f"{path.name}+{scheme}" for path in plain for scheme in schemes if scheme != "mxfp4"]
    return [suite.checkpoint(SUITE, name, scratch) for name in [*names, "gpt-oss+mxfp4"]]


def is_quantized(source: Path) -> bool:
    return "quantization_config" in (source / "config.json").read_text() or (source / SIDE_FILE).exists()


def report(results: Sequence[Result]) -> None:
    placed = [(result.error, result) for result in results if result.error is not None]
    within = [(error, result.model) for error, result in placed if error <= TOLERANCE]
    for error, result in placed:
        if error > TOLERANCE:
            print(f"{result.model}: {error:.2%}, {result.reason or 'WITH NO REASON'}")
    needless = sum(bool(result.reason) for error, result in placed if error <= TOLERANCE)
    print(
        f"{len(results)} models, of which {len(placed)} are placed. {len(within)} are within 1%, and the worst of "
        f"those is {max(within)[1]} at {max(within)[0]:.2%}; {needless} of them warn all the same. "
        f"{sum(result.is_silently_off for result in results)} are further off with no reason."
    )


def main(program: str, *arguments: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        roots = [Path(argument).resolve() for argument in arguments if argument != "--schemes"]
        folders = [write_standin(source, scratch) for root in roots for source in sorted(root.iterdir())]
        report_what_ifs(Path(program), scratch, folders)
        folders += quantized_standins(scratch) if "--schemes" in arguments else []
        results = compare(Path(program), scratch, folders)
    report(results)
    return int(any(result.is_silently_off for result in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
