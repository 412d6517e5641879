"""What a config class assumes for the keys that a config.json leaves out, read from transformers' source."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from . import laws

# Numbers that say nothing about the size of a tensor or a cache.
IRRELEVANT = re.compile(r"token|drop|eps$|_range$|coef|scal|use_cache|output_|jitter|pretraining|time_step|softcap")


def _constants(cls: ast.ClassDef) -> Iterator[tuple[str, object]]:
    for node in cls.body:
        if isinstance(node, ast.AnnAssign | ast.Assign) and isinstance(node.value, ast.Constant):
            yield ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]), node.value.value
    for call in ast.walk(cls):
        match call:
            case ast.Call(
                ast.Attribute(ast.Name("kwargs"), "setdefault"), [ast.Constant(str(key)), ast.Constant(value)]
            ):
                yield key, value


def class_defaults(package: Path, model_types: set[str]) -> dict[str, list[str]]:
    found = {}
    for path in sorted(package.glob("models/*/configuration_*.py")):
        code = path.read_text()
        if not model_types & set(re.findall(r'model_type = "([\w-]+)"', code)):
            continue
        for cls in (node for node in ast.parse(code).body if isinstance(node, ast.ClassDef)):
            fields = dict(_constants(cls))
            if fields.get("model_type") in model_types:
                found[str(fields["model_type"])] = [
                    f"{key}={int(value) if isinstance(value, bool) else value}"
                    for key, value in sorted(fields.items())
                    if isinstance(value, int | float) and not IRRELEVANT.search(key)
                ]
    return found


def render(package: Path, families: laws.Law) -> str:
    version = re.search(r'__version__ = "(.*)"', (package / "__init__.py").read_text())
    if not version:
        raise ValueError(f"{package} is not the transformers package")
    model_types = {word.lstrip("+").partition("=")[0] for _, words in families.changes for word in words.split()}
    lines = [
        f"# Config classes' defaults in transformers {version[1]}.",
        "# Written by `python3 -m tools.profiles classes`. Do not edit.",
    ]
    for model_type, words in sorted(class_defaults(package, model_types).items()):
        lines += ["", f"law class.{model_type}", *laws.at_lines(families.changes[0][0], words, first=True)]
    return "\n".join(lines) + "\n"
