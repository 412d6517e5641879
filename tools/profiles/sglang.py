"""The lists of SGLang's releases: flags, their values, and what each model class supports."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .extract import Extracted, Table
from .source import Release

ARGUMENTS = ("srt/server_args.py", "srt/arg_groups/fields/*.py", "srt/arg_groups/choices.py")
MODELS = "srt/models/*.py"
MODEL_CONFIG = "srt/configs/model_config.py"
QUANT = "srt/layers/quantization"
CLOSED_FLAGS = (
    *("dtype", "kv-cache-dtype", "quantization", "load-format", "attention-backend", "moe-a2a-backend"),
    *("schedule-policy", "grammar-backend", "load-balance-method", "tokenizer-mode", "mamba-ssm-dtype"),
)
NUMBERS = {"int": "int", "float": "float", "human_readable_int": "size"}
CHECKS = ("srt/server_args.py", "srt/arg_groups/*.py")
SCHEMES = ("srt/layers/quantization/compressed_tensors/schemes/*.py",)
FEATURES = {
    "reserves-colon": (CHECKS, r'":" not in \w+\.served_model_name'),
    "dense-tp": (CHECKS, r"moe_dense_tp_size in \(\s*None,\s*1,\s*\w+\.tp_size"),
    "llama4-needs-backend": (CHECKS, r'"Llama4" in model_arch[^\n]*:\s+assert \(?\s*self\.attention_backend'),
    "one-request-each": (("srt/mem_cache/kv_cache_configurator.py",), r"max\(1, max_num_reqs // "),
    "compressed-int": (SCHEMES, r"class CompressedTensorsWNA16\b"),
    "compressed-int8": (SCHEMES, r"class CompressedTensorsW8A8Int8\b"),
    "compressed-fp4": (SCHEMES, r"class CompressedTensorsW4A4Fp4\b"),
    "compressed-fp4a16": (SCHEMES, r"(?i)class CompressedTensorsW4A16(NV)?Fp4\b"),
}
PARSERS = {
    "tool-call-parser": ("srt/function_call/function_call_parser.py", "ToolCallParserEnum"),
    "reasoning-parser": ("srt/**/reasoning_parser.py", "DetectorMap"),
}
METHODS = {
    "fp8": "fp8.py:Fp8Config",
    "mxfp4": "mxfp4.py:Mxfp4Config",
    "modelopt-fp8": "modelopt_quant.py:ModelOptFp8Config",
    "modelopt-fp4": "modelopt_quant.py:ModelOptFp4Config",
}


@dataclass(frozen=True)
class Flag:
    names: list[str]  # the main one first
    arity: str
    choices: list[str]


def _literals(node: ast.expr | None, constants: dict[str, ast.expr]) -> list[str]:
    """The strings of a list that is written out or named. Empty if any part of it is computed."""
    if isinstance(node, ast.Name):
        return _literals(constants.get(node.id), constants)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "list":
        return _literals(node.args[0], constants)
    items = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else []
    found = [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]
    return found if len(found) == len(items) else []


def _flag(names: list[str], call: ast.expr, kind: str, constants: dict[str, ast.expr]) -> Flag:
    """`kind` is the annotation of a field, or empty for a call of add_argument."""
    given = {word.arg: word.value for word in call.keywords} if isinstance(call, ast.Call) else {}
    action, count = (ast.unparse(given[key]) if key in given else "" for key in ("action", "nargs"))
    if re.search(r"(?i)store_?(true|false)|BooleanOptional", action) or re.fullmatch(r"(Optional\[)?bool\]?", kind):
        arity = "switch"
    elif count or (re.search(r"(?i)\blist\[", kind) and "type_parser" not in given):
        arity = "list"
    else:
        parser = given.get("type_parser") or given.get("type")
        arity = NUMBERS.get(ast.unparse(parser) if parser else re.sub(r"Optional\[(\w+)\]", r"\1", kind), "value")
    names = [name.removeprefix("--") for name in names + _literals(given.get("aliases"), constants)]
    names += [f"no-{names[0]}"] if "BooleanOptional" in action else []
    return Flag(names, arity, _literals(given.get("choices"), constants))


def _declared(node: ast.AST, fields: set[str], constants: dict[str, ast.expr]) -> Iterator[Flag]:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "add_argument":
        names = _literals(ast.List(node.args), constants)
        if names and not any(word.arg == "error_message" for word in node.keywords):
            yield _flag(sorted(names, key=lambda name: name[2:].replace("-", "_") not in fields), node, "", constants)
    if not isinstance(node, ast.AnnAssign) or not isinstance(node.annotation, ast.Subscript):
        return
    if ast.unparse(node.annotation.value) in ("A", "Annotated") and isinstance(node.annotation.slice, ast.Tuple):
        kind, described = node.annotation.slice.elts[:2]
        text = ast.unparse(described)
        renamed = re.search(r"cli_name='([\w-]+)'", text)
        if "no_cli=True" not in text:
            name = renamed[1] if renamed else ast.unparse(node.target).replace("_", "-")
            yield _flag([name], described, ast.unparse(kind), constants)


@functools.cache
def _flags(release: Release) -> list[Flag]:
    trees = [ast.parse(path.read_bytes()) for pattern in ARGUMENTS for path in sorted(release.package.glob(pattern))]
    top = [node for tree in trees for node in tree.body]
    constants = {ast.unparse(node.targets[0]): node.value for node in top if isinstance(node, ast.Assign)}
    nodes = [node for tree in trees for node in ast.walk(tree)]
    fields = {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)}
    return [flag for node in nodes for flag in _declared(node, fields, constants)]


def _read(release: Release, pattern: str) -> str:
    return "\n".join(re.sub(r"#.*", "", path.read_text()) for path in sorted(release.package.glob(pattern)))


def flags(release: Release) -> Table:
    return {name: flag.arity for flag in _flags(release) for name in flag.names}


def aliases(release: Release) -> Table:
    others = ((name, flag.names[0]) for flag in _flags(release) for name in flag.names[1:])
    return {name: main for name, main in others if name != f"no-{main}"}


def values(release: Release) -> Table:
    choices = {flag.names[0]: flag.choices for flag in _flags(release) if flag.names[0] in (*CLOSED_FLAGS, *PARSERS)}
    for name, (file, table) in PARSERS.items():
        listed = re.search(rf"(?s)\b{table}\b[^\n=]*= \{{(.*?)\n    \}}", _read(release, file))
        if name in choices and not choices[name] and listed and "**" not in listed[1]:
            takes_auto = re.search(rf'"--{name}",\s+type=.*\s+choices=\["auto"\]', _read(release, ARGUMENTS[0]))
            choices[name] = re.findall(r'"([\w.-]+)":', listed[1]) + ["auto"] * bool(takes_auto)
    found = {f"{name}:{value}": "" for name, listed in choices.items() for value in listed}
    return found | {name: "" for name, listed in choices.items() if listed}


@dataclass(frozen=True)
class ModelFile:
    entries: list[str]
    classes: dict[str, tuple[list[str], str]]  # each with its bases and its body
    imports: list[str]
    splits_attention: bool


@functools.cache
def _model_file(path: Path) -> ModelFile:
    code = re.sub(r"#.*", "", path.read_text())
    entries = re.findall(r"(?m)^EntryClass = (\[[^]]*\]|\w+)", code)
    classes = re.findall(r"(?ms)^class (\w+)(?:\((.*?)\))?:\s*$(.*?)(?=^[A-Za-z_@]|\Z)", code)
    return ModelFile(
        re.findall(r"\w+", " ".join(entries)),
        {name: (re.findall(r"\w+", bases), body) for name, bases, body in classes},
        re.findall(r"from sglang\.srt\.models\.(\w+) import", code),
        bool(re.search(r"attention_tp_size|attn_tp_size|[\"']attn_tp[\"']", code)),
    )


def _traits(files: dict[str, ModelFile], module: str, name: str) -> list[str]:
    near = [module]
    for each in near:
        near += [other for other in files[each].imports if other in files and other not in near]
    classes = {known: parts for each in reversed(near) for known, parts in files[each].classes.items()}
    lineage = [name]
    for each in lineage:
        lineage += [base for base in classes.get(each, ([], ""))[0] if base in classes and base not in lineage]
    body = "\n".join(classes[each][1] for each in lineage if each in classes)
    forward = re.search(r"(?s)\n    def forward\((.*?)\)( ->[^\n]*)?:\n", body)
    traits = {
        "pp": forward and "pp_proxy_tensors" in forward[1],
        "last-head": re.search(r"self\.lm_head = PPMissingLayer", body),
        "dp": any(files[each].splits_attention for each in near),
    }
    return [trait for trait, holds in traits.items() if holds]


def architectures(release: Release) -> Table:
    files = {path.stem: _model_file(path) for path in sorted(release.package.glob(MODELS))}
    _model_file.cache_clear()
    return {name: ",".join(_traits(files, module, name)) for module, file in files.items() for name in file.entries}


def windowed(release: Release) -> Table:
    code = _read(release, MODEL_CONFIG)
    listed = re.search(r"(?s)hybrid_swa_archs = \{(.*?)\}", code)
    if not listed:  # then any class that declares a window has it, and the defaults take it away from most
        return {
            name: ""
            for name in ("GptOssForCausalLM", "MiMoV2FlashForCausalLM")
            if f'"{name}"' in code + _read(release, ARGUMENTS[0])
        }
    groups = [re.search(rf"(?s)\n{name}\b[^=\n]*= .*?[)}}\]]\n", code) for name in re.findall(r"\*(\w+)", listed[1])]
    return dict.fromkeys(re.findall(r'"(\w+)"', listed[1] + "".join(group[0] for group in groups if group)), "")


def text_by_default(release: Release) -> Table:
    listed = re.search(r"(?s)mm_disabled_models = \[(.*?)\]", _read(release, MODEL_CONFIG))
    return dict.fromkeys(re.findall(r'"(\w+)"', listed[1]), "") if listed else {}


def capabilities(release: Release) -> Table:
    """The last return is the one for NVIDIA, and its lowest figure is for the plainest variant of the method."""
    found = {}
    for method, source in METHODS.items():
        last = release.text(f"{QUANT}/{source}.get_min_capability").rpartition("return")[2]
        if figures := [int(figure) for figure in re.findall(r"\b\d+\b", last)]:
            found[method] = str(min(figures))
    return found


def features(release: Release) -> Table:
    return {
        name: ""
        for name, (files, pattern) in FEATURES.items()
        if any(re.search(pattern, _read(release, file)) for file in files)
    }


EXTRACTED = (
    Extracted(
        "sglang.flags",
        "Each spelling of each flag, and what follows it. A size is a whole number, or one such as 32k or 32Ki.",
        " ".join(ARGUMENTS),
        flags,
    ),
    Extracted("sglang.aliases", "The other names of flags.", " ".join(ARGUMENTS), aliases),
    Extracted("sglang.values", "Flags with a closed set of values, and each FLAG:VALUE.", " ".join(ARGUMENTS), values),
    Extracted(
        "sglang.architectures",
        "Each model class. pp: it has pipeline stages. last-head: only the last holds the head. dp: attention DP.",
        MODELS,
        architectures,
    ),
    Extracted(
        "sglang.windowed",
        "Classes whose windowed layers have a pool of their own.",
        MODEL_CONFIG,
        windowed,
        may_be_empty=True,
    ),
    Extracted(
        "sglang.text-by-default",
        "Classes that take images only with --enable-multimodal.",
        MODEL_CONFIG,
        text_by_default,
    ),
    Extracted("sglang.capabilities", "The least compute capability of a method.", f"{QUANT}/*.py", capabilities),
    Extracted(
        "sglang.features",
        "Checks of flags that only some releases make, and the schemes of compressed-tensors that it runs by itself.",
        " ".join(CHECKS + SCHEMES),
        features,
    ),
)
