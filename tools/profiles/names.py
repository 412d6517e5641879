"""The names that a release accepts: parsers, the values of flags, and model types."""

import ast
import functools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from .extract import CONFIG, SERVE_ARGUMENTS, Extracted, Table
from .source import Release, outline

TOOL_PARSERS = ("entrypoints/openai/tool_parsers/*.py", "tool_parsers/__init__.py")
REASONING_PARSERS = ("reasoning/*.py",)
CONFIG_READER = "transformers_utils/config.py"
JSON_FLAGS = {
    "AttentionConfig": "attention-config",
    "CompilationConfig": "compilation-config",
    "EPLBConfig": "eplb-config",
    "SpeculativeConfig": "speculative-config",
    "StructuredOutputsConfig": "structured-outputs-config",
}
# Other laws say more about these.
CHECKED_ELSEWHERE = {
    "dtype",
    "kv-cache-dtype",
    "quantization",
    "moe-backend",
    "linear-backend",
    "max-lora-rank",
    "spec-method",
}


def _quoted(code: str) -> list[str]:
    return re.findall(r"""["']([\w.-]+)["']""", code)


def _parsers(release: Release, patterns: tuple[str, ...]) -> Table:
    """Early releases register each parser with a decorator, and later ones list them in the package."""
    names = []
    for path in (path for pattern in patterns for path in release.package.glob(pattern)):
        code = path.read_text()
        for arguments in re.findall(r"(?m)^@\w+ParserManager\.register_module\(([^)]*)\)", code):
            names += _quoted(arguments)
        if path.name == "__init__.py":
            listed = (text for name, text in outline(path) if name.endswith("_PARSERS_TO_REGISTER"))
            names += re.findall(r"'([\w.-]+)': \(", " ".join(listed))
    return dict.fromkeys(names, "")


def tool_parsers(release: Release) -> Table:
    return _parsers(release, TOOL_PARSERS)


def reasoning_parsers(release: Release) -> Table:
    return _parsers(release, REASONING_PARSERS)


def _literals(annotation: ast.expr, aliases: Table) -> list[str] | None:
    """The values of a type that is made of literals alone, or else None."""
    match annotation:
        case ast.Constant(value):
            return [] if value is None else [str(value)]
        case ast.Name(name) if name in aliases:
            return _literals(ast.parse(aliases[name], mode="eval").body, aliases)
        case ast.Subscript(ast.Name("Literal" | "Optional" | "SkipValidation"), inner):
            return _literals(inner, aliases)
        case ast.Tuple(parts):
            found = [_literals(part, aliases) for part in parts]
            return None if None in found else [value for values in found for value in values or ()]
        case ast.BinOp(left, ast.BitOr(), right):
            return _literals(ast.Tuple([left, right]), aliases)
    return None


def _declarations(release: Release) -> list[tuple[str, str]]:
    patterns = ("config.py", "config/*.py", "entrypoints/*/cli_args.py")
    return [part for pattern in patterns for path in sorted(release.package.glob(pattern)) for part in outline(path)]


def _aliases(release: Release) -> Table:
    found = ((name, re.fullmatch(r"\w+(?:: \w+)? = (Literal\[.*)", text)) for name, text in _declarations(release))
    return {name: match[1] for name, match in found if match}


def _closed_fields(release: Release) -> Table:
    """`Class.field` to its values, joined by commas."""
    aliases = _aliases(release)
    fields = {}
    for name, text in _declarations(release):
        match = re.match(r" +\w+: (.*?)(?: = |$)", text)
        if match and (values := _literals(ast.parse(match[1], mode="eval").body, aliases)):
            fields[name] = ",".join(sorted(set(values)))
    return fields


def _flag_fields(release: Release, fields: Table) -> Iterator[tuple[str, str]]:
    """Each flag that takes its type from a field, unless the parser then changes that type."""
    code = release.text(*SERVE_ARGUMENTS)
    classes = dict(re.findall(r"(\w+_kwargs) = get_kwargs\((\w+)\)", code))
    changed = set(re.findall(r"_kwargs\['(\w+)'\](?:\[|\.| = )", code))
    for flag, group, field in re.findall(r"add_argument\('--([\w-]+)', (?:'-[\w-]+', )*\*\*(\w+)\['(\w+)'\]\)", code):
        if field not in changed:
            yield flag, f"{classes.get(group)}.{field}"
    for name in fields:
        if "FrontendArgs." in name and (field := name.partition(".")[2]) not in changed:
            yield field.replace("_", "-"), name


def flag_choices(release: Release) -> Table:
    fields = _closed_fields(release)
    table = {flag: fields[field] for flag, field in _flag_fields(release, fields) if field in fields}
    return {flag: values for flag, values in table.items() if flag not in CHECKED_ELSEWHERE}


def flag_keys(release: Release) -> Table:
    """Older releases pass over a key that they do not know."""
    if "extra='forbid'" not in release.text("config/utils.py:config"):
        return {}
    fields = [name.split(".") for name, text in _declarations(release) if re.match(r" +\w+: ", text)]
    keys = [f"{JSON_FLAGS[name[0]]}.{name[1]}" for name in fields if name[0] in JSON_FLAGS and len(name) == 2]
    return dict.fromkeys([*(key.partition(".")[0] for key in keys), *keys], "")


def speculation_methods(release: Release) -> Table:
    return dict.fromkeys(_literals(ast.Name("SpeculativeMethod"), _aliases(release)) or (), "")


def mtp_models(release: Release) -> Table:
    """Every name that a condition tests, since one too many only loses a warning."""
    code = release.text("config.py:hf_config_override", "config/*.py:hf_config_override")
    return dict.fromkeys(_quoted(" ".join(re.findall(r"(?m)^ +(?:el)?if .*(?:model_type|architecture).*", code))), "")


def own_model_types(release: Release) -> Table:
    """Also those that the reader treats specially, since one too many only loses a warning."""
    names = []
    for name, text in outline(release.package / CONFIG_READER):
        if name.startswith("_CONFIG_REGISTRY"):
            names += re.findall(r"(\w+)='", text) + re.findall(r"'([\w.-]+)': ", text)
        elif "MODEL_TYPE" in name:
            names += _quoted(text)
        elif name == "HFConfigParser.parse":
            names += re.findall(r"\bmodel_type == '([\w.-]+)'", text)
    return dict.fromkeys(names, "")


@functools.cache
def _library_types(wheel: Path) -> Table:
    with zipfile.ZipFile(wheel) as files:
        found = (re.fullmatch(r"transformers/models/(\w+)/(\w+)\.py", name) for name in files.namelist())
        code = {
            (match[1], match[2]): files.read(match[0]).decode()
            for match in found
            if match and match[2].startswith(("auto_", "configuration_", "modeling_"))
        }
    listing = "".join(text for (folder, _), text in code.items() if folder == "auto")
    homes = {cls: folder for (folder, _), text in code.items() for cls in re.findall(r"(?m)^class (\w+Config)\(", text)}
    usable = {folder for (folder, _), text in code.items() if "_supports_attention_backend = True" in text}
    return {
        model_type: "" if cls not in homes or homes[cls] in usable else "config"
        for model_type, cls in re.findall(r'"([\w.-]+)"[,:]\s+"(\w+Config)"', listing)
    }


def library_model_types(release: Release) -> Table:
    wheels = sorted(release.package.parent.glob("transformers-*.whl"))
    if len(wheels) != 1:
        raise ValueError(f"{release.package.parent} must hold one wheel of transformers, and has {len(wheels)}")
    return _library_types(wheels[0].resolve())


def architecture_endings(release: Release) -> Table:
    code = release.text(*(f"{file}:_SUFFIX_TO_DEFAULTS" for file in CONFIG))
    return dict.fromkeys(re.findall(r"\('([A-Z]\w+)', \(", code), "")


NAMES = (
    Extracted("parsers.tool", "Values of --tool-call-parser.", " ".join(TOOL_PARSERS), tool_parsers),
    Extracted("parsers.reasoning", "Values of --reasoning-parser.", " ".join(REASONING_PARSERS), reasoning_parsers),
    Extracted("flags.choices", "Flags with a closed set of values.", " ".join(SERVE_ARGUMENTS), flag_choices),
    Extracted("flags.keys", "Flags that take JSON with known keys only, and each FLAG.KEY.", "config/*.py", flag_keys),
    Extracted("speculation.methods", "Methods of --speculative-config.", "config.py config/*.py", speculation_methods),
    Extracted(
        "speculation.mtp-models",
        "Model types and architectures that may have MTP.",
        "config.py config/*.py",
        mtp_models,
    ),
    Extracted("config.own-types", "Model types whose config vLLM reads itself.", CONFIG_READER, own_model_types),
    Extracted(
        "config.library-types",
        "Model types of the newest transformers that the release allowed on its day. `config` marks those whose model "
        "does not declare that it takes vLLM's attention.",
        CONFIG_READER,
        library_model_types,
    ),
    Extracted(
        "architectures.endings",
        "Endings that vLLM exchanges to find a registered architecture.",
        " ".join(CONFIG),
        architecture_endings,
    ),
)
