"""The laws that are lists in vLLM's source, and so need no reader."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import attachments, kernels, laws
from .source import Release, outline

Table = dict[str, str]

REGISTRY = "model_executor/models/registry.py"
QUANT = "model_executor/layers/quantization"
CONFIG = ("config.py", "config/__init__.py", "config/model.py")
CONVERTOR = "transformers_utils/model_arch_config_convertor.py"
SERVE_ARGUMENTS = ("engine/arg_utils.py", "entrypoints/*/cli_args.py")
SPARSE_BACKENDS = "v1/attention/backends/mla/*sparse*.py"
DTYPES = {"half": "float16", "float": "float32"}


def _strings(code: str) -> list[str]:
    return re.findall(r"'([\w.-]+)'", code)


def _set(words: Sequence[str]) -> Table:
    return dict.fromkeys(words, "")


def _symbol(files: Sequence[str], symbol: str) -> list[str]:
    return [f"{file}:{symbol}" for file in files]


def _model_files(release: Release) -> list[Path]:
    return [*release.package.glob("model_executor/models/**/*.py"), *release.package.glob("models/**/*.py")]


def _registered(release: Release) -> list[tuple[str, str, str]]:
    """Each architecture with its module and class."""
    return re.findall(r"'(\w+)': \('([\w.]+)', '(\w+)'\)", release.text(REGISTRY))


def architectures(release: Release) -> Table:
    return {name: module.removeprefix("vllm.models.") for name, module, _ in _registered(release)}


def _lacking(release: Release, interface: str, attribute: str) -> Table:
    """Classes that share a name are merged, and one with an unseen base is left out: a doubt must not refuse."""
    bases: dict[str, set[str]] = {"Module": set(), "Protocol": set(), "Generic": set(), "ABC": set()}
    for path in _model_files(release):
        code = path.read_text()
        declares = path.name not in ("interfaces.py", "registry.py") and re.search(rf"{attribute}\b[^\n(]*=", code)
        for name, listed in re.findall(r"(?m)^class (\w+)(?:\(([^:]*)\))?:", re.sub(r"#.*", "", code)):
            parents = re.findall(r"(\w+)\s*(?:,|$)", re.sub(r"\[[^]]*\]", "", listed))
            bases.setdefault(name, set()).update(parents, [interface] if declares else [])

    def surely_lacks(name: str, seen: frozenset[str]) -> bool:
        if name == interface or name not in bases:
            return False
        return all(surely_lacks(parent, seen | {name}) for parent in bases[name] - seen - {name})

    return _set([name for name, _, cls in _registered(release) if surely_lacks(cls, frozenset())])


def without_pipeline(release: Release) -> Table:
    return _lacking(release, "SupportsPP", "supports_pp")


def without_lora(release: Release) -> Table:
    return _lacking(release, "SupportsLoRA", "supports_lora")


def without_eagle3(release: Release) -> Table:
    """Empty where the interface does not exist yet."""
    exists = release.text("model_executor/models/interfaces.py:SupportsEagle3")
    return _lacking(release, "SupportsEagle3", "supports_eagle3") if exists else {}


def without_eplb(release: Release) -> Table:
    """A class must hand the option to its experts. Those that build none here or one import away are left out."""
    paths = (release.package / "model_executor/models").glob("*.py")
    code = {path.stem: path.read_text() for path in paths if path.stem not in ("utils", "interfaces")}
    building = {module for module, text in code.items() if re.search(r"= \w*FusedMoE\w*\(", text)}

    def ignores(module: str) -> bool:
        imported = re.findall(r"(?m)^from (?:[\w.]*models)?\.(\w+) import", code.get(module, ""))
        builders = building.intersection([module, *imported])
        return bool(builders) and not any("enable_eplb" in code[each] for each in (module, *builders))

    return {name: "" for name, module, _ in _registered(release) if ignores(module)}


def pooling_aliases(release: Release) -> Table:
    """Qwen2ForRewardModel has a class of its own, which is Qwen2's layers and a small head."""
    named = (
        (name, cls) for name, _, cls in _registered(release) if re.search("(?<!Draft)(?<!MTP)(?<!DSpark)Model$", name)
    )
    return _set([name for name, cls in named if cls.endswith("ForCausalLM") or cls == "Qwen2ForRewardModel"])


def pooling_suffixes(release: Release) -> Table:
    if found := re.findall(r"'(\w+)', \('pooling'", release.text(*_symbol(CONFIG, "_SUFFIX_TO_DEFAULTS"))):
        return _set(found)
    return _set(re.findall(r"endswith\('(ForSequenceClassification)'\)", release.text(REGISTRY)))


def quant_methods(release: Release) -> Table:
    return _set(_strings(release.text(f"{QUANT}/__init__.py:QuantizationMethods")))


def deprecated_methods(release: Release) -> Table:
    return _set(_strings(release.text(f"{QUANT}/__init__.py:DEPRECATED_QUANTIZATION_METHODS")))


@functools.cache
def _quant_members(release: Release) -> Table:
    """`Class.method` to its code, for the files that define a quantization config or scheme."""
    paths = [*release.package.glob(f"{QUANT}/**/*.py"), *release.package.glob("models/*/quant_config.py")]
    wanted = (path for path in sorted(paths) if re.search("def (get_min_cap|override_quant)", path.read_text()))
    return {name: text for path in wanted for name, text in outline(path)}


def _returned(release: Release, cls: str, method: str) -> str:
    """What a one-statement method returns, looking through base classes. Empty for anything cleverer."""
    members = _quant_members(release)
    if f"{cls}.{method}" in members:
        match = re.search(r"def .*:\n +return (.*)\Z", members[f"{cls}.{method}"])
        return match[1] if match else ""
    parent = re.search(r"class \w+\((\w+)", members.get(cls, ""))
    return _returned(release, parent[1], method) if parent else ""


def _config_classes(release: Release) -> Table:
    return dict(re.findall(r"'([\w-]+)': (\w+)", release.text(f"{QUANT}/__init__.py:get_quantization_config")))


def renamed_methods(release: Release) -> Table:
    overrides = (
        text for name, text in _quant_members(release).items() if name.endswith(".override_quantization_method")
    )
    tests = re.findall(r"quant_method.*? (?:==|in) ('[\w-]+'|\([^)]*\))", "\n".join(overrides))
    return _set([name for name in _strings(" ".join(tests)) if name not in quant_methods(release)])


def min_capabilities(release: Release) -> Table:
    found = {name: _returned(release, cls, "get_min_capability") for name, cls in _config_classes(release).items()}
    return {name: value for name, value in found.items() if value.isdigit()}


def run_dtypes(release: Release) -> Table:
    table = {}
    for name, cls in _config_classes(release).items():
        listed = _returned(release, cls, "get_supported_act_dtypes")
        if re.fullmatch(r"\[(torch\.\w+(, )?)+\]", listed):
            table[name] = ",".join(sorted(DTYPES.get(word, word) for word in re.findall(r"torch\.(\w+)", listed)))
    return table


def scheme_capabilities(release: Release) -> Table:
    classes = (name for name in _quant_members(release) if re.fullmatch(r"CompressedTensorsW\w+", name))
    found = {cls.removeprefix("CompressedTensors"): _returned(release, cls, "get_min_capability") for cls in classes}
    return {name: value for name, value in found.items() if value.isdigit()}


def without_float16(release: Release) -> Table:
    return _set(re.findall(r"'(\w+)':", release.text(*_symbol(CONFIG, "_FLOAT16_NOT_SUPPORTED_MODELS"))))


def latent_types(release: Release) -> Table:
    code = release.text(*_symbol((*CONFIG, CONVERTOR), "is_deepseek_mla"))
    return _set(_strings(" ".join(re.findall(r"text_config\.model_type in \(([^)]*)\)", code))))


def length_keys(release: Release) -> Table:
    code = release.text(*_symbol(CONFIG, "_get_and_verify_max_len"), f"{CONVERTOR}:derive_max_model_len_and_key")
    return _set(_strings(" ".join(re.findall(r"possible_keys = \[(.*)\]", code))))


def unscaled_ropes(release: Release) -> Table:
    code = release.text(*_symbol(CONFIG, "_get_and_verify_max_len"))
    return _set(_strings(" ".join(re.findall(r"rope_type not in \((.*)\)", code))))


def cache_dtypes(release: Release) -> Table:
    return _set(_strings(release.text("config.py:CacheDType", "config/cache.py:CacheDType")))


def sparse_generations(release: Release) -> Table:
    """Empty unless every CUDA backend states its generations plainly, because one that does not may run anywhere."""
    files = (path for path in release.package.glob(SPARSE_BACKENDS) if not re.search("rocm|xpu|cpu", path.name))
    tests = [text for path in files for name, text in outline(path) if name.endswith(".supports_compute_capability")]
    found = [re.search(r"return capability.major (?:==|in) ([][()\d, ]+)\Z", text) for text in tests]
    return _set([major for match in found if match for major in re.findall(r"\d+", match[1])]) if all(found) else {}


def _arity(annotation: str) -> str:
    kinds = set(re.sub(r"^(Optional|Union)\[(.*)\]$", r"\2", annotation).replace(",", " |").split(" | ")) - {"None"}
    if kinds == {"bool"}:
        return "switch"
    return "list" if any(kind.lower().startswith(("list[", "set[", "tuple[")) for kind in kinds) else "value"


def _added_flags(tree: ast.AST, fields: Table) -> Iterator[tuple[str, str]]:
    for call in ast.walk(tree):
        if not (isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".add_argument") and call.args):
            continue
        names = [flag[1] for word in call.args if (flag := re.fullmatch(r"'--([\w-]{2,})'", ast.unparse(word)))]
        given = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
        for name in names:
            if re.search("store_(true|false)|BooleanOptional", given.get("action", "")):
                yield name, "switch"
            elif "nargs" in given:
                yield name, "value" if given["nargs"] == "'?'" else "list"
            else:
                yield name, "value" if "type" in given else fields.get(names[0].replace("-", "_"), "value")


def serve_flags(release: Release) -> Table:
    fields: Table = {}
    flags: Table = {}
    paths = [path for pattern in SERVE_ARGUMENTS for path in sorted(release.package.glob(pattern))]
    for name, text in (part for path in paths for part in outline(path)):
        if match := re.match(r" +(\w+): (.*?)(?: = |$)", text):
            fields[match[1]] = _arity(match[2])
            if "FrontendArgs." in name:
                flags[match[1].replace("_", "-")] = fields[match[1]]
    for path in paths:
        flags.update(_added_flags(ast.parse(path.read_bytes()), fields))
    return flags


@dataclass(frozen=True)
class Extracted:
    name: str
    about: str
    source: str
    read: Callable[[Release], Table]
    may_be_empty: bool = False


EXTRACTED = (
    Extracted("architectures", "The module of each registered architecture.", REGISTRY, architectures),
    Extracted("architectures.without-pp", "Those whose class lacks SupportsPP.", REGISTRY, without_pipeline),
    Extracted("architectures.without-eagle3", "Those whose class lacks SupportsEagle3.", REGISTRY, without_eagle3),
    Extracted("architectures.without-eplb", "Those whose experts ignore --enable-eplb.", REGISTRY, without_eplb),
    Extracted("architectures.without-lora", "Those whose class lacks SupportsLoRA.", REGISTRY, without_lora),
    Extracted(
        "lora.traits", "What LoRA wraps beside linear layers, by architecture.", REGISTRY, attachments.lora_traits
    ),
    Extracted("lora.features", "How LoRA slots are made and checked.", "lora/*.py", attachments.lora_features),
    Extracted("lora.ranks", "Values of --max-lora-rank.", "config.py config/lora.py", attachments.lora_ranks),
    Extracted(
        "lora.refused-keys", "Adapter settings that must be off.", attachments.PEFT, attachments.refused_adapter_keys
    ),
    Extracted(
        "lora.initializations",
        "Names allowed in init_lora_weights.",
        attachments.PEFT,
        attachments.adapter_initializations,
        True,
    ),
    Extracted(
        "draft.features",
        "How a draft model is loaded and checked.",
        "config/speculative.py",
        attachments.draft_features,
        True,
    ),
    Extracted(
        "draft.eagle3-targets",
        "Words of which an EAGLE3 target's model type needs one.",
        "config/speculative.py",
        attachments.eagle3_targets,
        True,
    ),
    Extracted("pooling.aliases", "Registered names that pool with a causal model's layers.", REGISTRY, pooling_aliases),
    Extracted("pooling.suffixes", "Endings of other names that do.", " ".join(CONFIG), pooling_suffixes),
    Extracted("quant.methods", "Quantization methods.", f"{QUANT}/__init__.py", quant_methods),
    Extracted("quant.deprecated", "Methods that need a flag.", f"{QUANT}/__init__.py", deprecated_methods, True),
    Extracted("quant.renamed", "Other names that a method claims.", f"{QUANT}/*.py", renamed_methods, True),
    Extracted("quant.capability", "Each method's least compute capability.", f"{QUANT}/*.py", min_capabilities),
    Extracted("quant.dtypes", "The run dtypes that each method takes.", f"{QUANT}/*.py", run_dtypes),
    Extracted(
        "quant.scheme-capability",
        "Each compressed-tensors scheme's least compute capability.",
        f"{QUANT}/compressed_tensors/schemes/*.py",
        scheme_capabilities,
    ),
    Extracted("kernels.integer", "Kernels for integer linears.", kernels.LINEAR, kernels.integer_kernels),
    Extracted("kernels.linear-names", "Values of --linear-backend.", kernels.CHOICES, kernels.linear_backend_names),
    Extracted(
        "kernels.linear",
        "The formats for which --linear-backend must name a kernel, and each FORMAT.BACKEND that has one.",
        kernels.LINEAR,
        kernels.linear_backends,
        True,
    ),
    Extracted("kernels.expert-names", "Values of --moe-backend.", kernels.CHOICES, kernels.expert_backend_names),
    Extracted(
        "kernels.experts",
        "The formats that follow --moe-backend, and each FORMAT.BACKEND with the GPUs and modes that it refuses.",
        f"{kernels.EXPERTS}/**/*.py",
        kernels.expert_backends,
    ),
    Extracted(
        "kernels.expert-variables",
        "Each FORMAT.VARIABLE that forces a kind of expert backend.",
        f"{kernels.ORACLES}/*.py",
        kernels.forcing_variables,
        True,
    ),
    Extracted("dtype.without-float16", "Model types that refuse float16.", " ".join(CONFIG), without_float16),
    Extracted("length.keys", "Config keys that limit the context.", " ".join((*CONFIG, CONVERTOR)), length_keys),
    Extracted("length.unscaled-ropes", "Rope types whose factor leaves the limit.", " ".join(CONFIG), unscaled_ropes),
    Extracted("cache.latent-types", "Model types with an MLA cache.", " ".join((*CONFIG, CONVERTOR)), latent_types),
    Extracted("cache.dtypes", "Values of --kv-cache-dtype.", "config.py config/cache.py", cache_dtypes),
    Extracted("attention.sparse", "Major capabilities with a sparse MLA kernel.", SPARSE_BACKENDS, sparse_generations),
    Extracted("flags", "Flags of `vllm serve`: switch, value or list.", " ".join(SERVE_ARGUMENTS), serve_flags),
)


def render(releases: Sequence[Release], wanted: Sequence[Extracted] = EXTRACTED) -> str:
    names = [release.name for release in releases]
    lines = ["", "law releases", "  about The profiled releases, oldest first.", f"  at {names[0]} {' '.join(names)}"]
    return render_laws("extract", lines, wanted, releases)


def render_laws(command: str, first: Sequence[str], wanted: Sequence[Extracted], releases: Sequence[Release]) -> str:
    names = [release.name for release in releases]
    lines = [f"# Written by `python3 -m tools.profiles {command}`. Do not edit.", *first]
    for law in wanted:
        values = {release.name: law.read(release) for release in releases}
        # An empty list means that the code has moved, and there the law must not bind.
        found = {name: value for name, value in values.items() if value or law.may_be_empty}
        lines += ["", f"law {law.name}", f"  about {law.about}", f"  source {law.source}", *laws.as_changes(found)]
        lines += [f"  binds {laws.spans(found, names)}"] if found else []
    return "\n".join(lines) + "\n"
