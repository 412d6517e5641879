"""What each family's `load_weights` does with a tensor's name.

Code that is not understood gives no entry, and a literal whose use is unclear spares the names that contain it. So a
doubt never becomes a refusal.
"""

import ast
import functools
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import laws
from .source import Release, outline

FAMILIES = Path(__file__).resolve().parents[2] / "rules/data/vllm/families.laws"
REGISTRY = "model_executor/models/registry.py"
MAPPER = "hf_to_vllm_mapper"
# These change values, or only the names that `mistral_mapping` lists.
KEEPS_NAMES = r"maybe_remap_mistral|permute_qk_weight_for_rotary|_maybe_reshape|maybe_fuse_shared|skip_spec_layers"
# Every loader passes over these, and loader_names.c knows so.
ALWAYS_SPARED = re.compile(r"rotary|^\.?bias$")
OTHER_PLATFORMS = re.compile(r"\b(amd|xpu|cpu|rocm|tpu)\b")
FACTS = {
    "roots": "What a tensor's name may begin with, once it is renamed.",
    "renames": "The prefixes that each architecture renames, in order, as OLD>NEW. A NEW of - drops the tensor.",
    "decoder": "What may follow `model.` in a name of the language model.",
    "spared": "Pieces of names that the loader may skip or rename in other ways.",
    "traits": "How each architecture loads. rules/engine/vllm/loader.h explains the words.",
}


@functools.cache
def _parse(text: str) -> ast.stmt:
    return ast.parse(textwrap.dedent(text)).body[0]


def _literals(node: ast.AST) -> set[str]:
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


@functools.cache
def _members(path: Path) -> dict[str, str]:
    return dict(outline(path))


@functools.cache
def _imports(path: Path) -> dict[str, tuple[str, str]]:
    """Each imported name with its module and its name there."""
    found = {}
    for module, names in re.findall(r"(?m)^ *from ([\w.]+) import (\([^)]*\)|.*)", re.sub("#.*", "", path.read_text())):
        for name, alias in re.findall(r"(\w+)(?:\s+as\s+(\w+))?", "" if OTHER_PLATFORMS.search(module) else names):
            found[alias or name] = (module, name)
    return found


@dataclass(frozen=True)
class Class:
    package: Path
    path: Path
    name: str

    def find(self, name: str) -> "Class | None":
        """The model class that a name means in this class's file."""
        if _members(self.path).get(name, "").lstrip().startswith(("class ", "@")):
            return Class(self.package, self.path, name)
        module, name = _imports(self.path).get(name, ("", ""))
        dots = len(module) - len(module.lstrip("."))
        start = self.path.parents[dots - 1] if dots else self.package.parent
        return _class_in(self.package, start / module.lstrip(".").replace(".", "/"), name) if module else None

    def member(self, name: str) -> "tuple[Class, str] | None":
        return next(self.definitions(name), None)

    def definitions(self, name: str) -> "Iterator[tuple[Class, str]]":
        """Its own, then those of its bases, each with the class that has it."""
        if text := _members(self.path).get(f"{self.name}.{name}"):
            yield self, text
        bases = re.search(r"class \w+\((.*)\)", _members(self.path)[self.name])
        for word in re.findall(r"\w+", bases[1] if bases else ""):
            if (base := self.find(word)) and base != self:
                yield from base.definitions(name)

    def construction(self) -> "Iterator[tuple[Class, str]]":
        """Each `__init__`, and the methods that those call."""
        for owner, text in self.definitions("__init__"):
            yield owner, text
            yield from filter(None, map(self.member, re.findall(r"self\.(\w+)\(", text)))


def _class_in(package: Path, module: Path, name: str) -> Class | None:
    if "models" not in module.parts[len(package.parts) :] or module.name in ("interfaces", "utils"):
        return None
    path = next((path for path in (module.with_suffix(".py"), module / "__init__.py") if path.exists()), None)
    return Class(package, path, "").find(name) if path else None


@functools.cache
def _assigned(text: str) -> set[str]:
    """The attributes that a method may set to a module or a tensor."""
    found = set(re.findall(r"register_\w+\('(\w+)'", text))
    for targets, value in re.findall(r"(?m)^ *(\(?self\.[^=\n]*?) = (.*)", text):
        if re.search(
            r"\b[A-Z]\w+(\.from_\w+)?\(|\b_?(init|initialize|make|build|create)_\w+\(|_(cls|type)\(|^[a-z_]*(model|head)$",
            value,
        ):
            found.update(re.findall(r"self\.(\w+)", targets))
    return {name for name in found if not re.search("^(start|end)_layer$|^make_|_processor$|mapper$", name)}


def _children(cls: Class) -> set[str]:
    return {name for _, text in cls.construction() for name in _assigned(text)}


def _child(cls: Class, attribute: str) -> Class | None:
    """The class of a submodule, where the code names just one."""
    for owner, text in cls.construction():
        values = re.findall(rf"self\.{attribute}(?:: [^=\n]*)? = (.*)", text)
        if not values:
            continue
        called = values[0].partition("(")[0]
        if called == "init_vllm_registered_model":
            named = re.search(r"architectures=\['(\w+)'\]", values[0])
            return _registry(cls.package).get(named[1]) if named else None
        if called.startswith("self.") and (made := cls.member(called.removeprefix("self."))):
            returned = re.search(r"(?:return|\w+ =) (\w+)\b", made[1])
            return made[0].find(returned[1]) if returned else None
        return owner.find(called) if len(values) == 1 else None
    return None


@dataclass
class Loader:
    """One class's own `load_weights`."""

    strict: bool = False  # a name that matches no parameter is an error
    lenient: bool = False  # such a name is passed over
    renames: list[tuple[str, str]] = field(default_factory=list)  # of prefixes, in order; "-" drops the tensor
    spared: set[str] = field(default_factory=set)
    roots: set[str] = field(default_factory=set)  # beside its submodules
    text: str = ""


def _read_mapper(loader: Loader, owner: Class, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _read_mapper(loader, owner, node.left) and _read_mapper(loader, owner, node.right)
    if isinstance(node, ast.Attribute) and node.attr == MAPPER:
        other = owner.find(ast.unparse(node.value))
        return other is not None and _read_class_mapper(loader, other)
    if not (isinstance(node, ast.Call) and ast.unparse(node.func) == "WeightsMapper"):
        return False
    for keyword in node.keywords:
        if keyword.arg == "orig_to_new_stacked":
            continue
        try:
            table = ast.literal_eval(keyword.value)
        except ValueError:
            return False
        if keyword.arg == "orig_to_new_prefix":
            loader.renames += [(old, "-" if new is None else new) for old, new in table.items()]
        else:
            loader.spared.update(table)
    return True


def _read_class_mapper(loader: Loader, cls: Class) -> bool:
    found = cls.member(MAPPER)
    value = getattr(_parse(found[1]), "value", None) if found else None
    return found is None or (value is not None and _read_mapper(loader, found[0], value))


def _read_instance_mapper(loader: Loader, cls: Class) -> None:
    """What `__init__` adds depends on the config, so every name that it mentions is spared."""
    for owner, text in cls.construction():
        for line in re.findall(rf"self\.{MAPPER} \|?= .*", text):
            helpers = (
                _members(owner.path).get(name) or (cls.member(name) or (cls, "pass"))[1]
                for name in re.findall(r"(\w+)\(", line)
            )
            for code in (line, *helpers):
                loader.spared |= _literals(_parse(code))
                loader.text += code


def _read_automatic(loader: Loader, cls: Class, method: ast.stmt) -> bool:
    plain = re.sub(rf"(?m)^.*({KEEPS_NAMES}).*$", "", loader.text)
    if "_maybe_reshape" not in loader.text and (
        re.search(r"\bfor\b.* in weights|weights = |yield", plain)
        or re.search(rf"load_weights\((?!self|weights(, mapper=self\.{MAPPER})?\))", plain)
    ):
        return False
    if "maybe_remap_mistral" in loader.text and (mapping := cls.member("mistral_mapping")):
        loader.roots.update(re.findall(r"'(\w+)': '(?:model\.|lm_head)", mapping[1]))
    loader.strict = True
    loader.spared |= _literals(method)
    if MAPPER not in loader.text:
        return True
    _read_instance_mapper(loader, cls)
    return _read_class_mapper(loader, cls)


def _skips(body: list[ast.stmt]) -> Iterator[ast.expr]:
    """The conditions under which a loop goes on to its next tensor."""
    for node in body:
        if isinstance(node, ast.If):
            if isinstance(node.body[-1], ast.Continue):
                yield node.test
            yield from _skips(node.body)
        yield from _skips(getattr(node, "orelse", []))


def _read_loop(loader: Loader, method: ast.stmt) -> bool:
    loops = [node for node in getattr(method, "body", []) if isinstance(node, ast.For)]
    loops = [loop for loop in loops if ast.unparse(loop.iter) == "weights"]
    if len(loops) != 1 or "params_dict[" not in loader.text or re.search(r"\bweights = |\bre\.", loader.text):
        return False
    if re.search(r"\bname = (?!name\.(replace|removeprefix)\(|maybe_remap_|\w+$)", loader.text, re.MULTILINE):
        return False
    for test in _skips(loops[0].body):
        loader.lenient |= bool(re.fullmatch(r"\w+ not in params_dict", ast.unparse(test)))
        loader.spared |= _literals(test)
        for variable in re.findall(r"with\((\w+)\)", ast.unparse(test)):
            for line in re.findall(rf"{variable} = .*", loader.text):
                loader.spared |= _literals(_parse(line))
    loader.spared.update(re.findall(r"name\.(?:replace|removeprefix)\('([^']+)'", loader.text))
    unclear = re.search(r"params_dict\.get|(?<!not)(?<!for n) in params_dict|try:|\.\w*load\w*\(\w*name", loader.text)
    loader.strict = not loader.lenient and not unclear
    return True


@functools.cache
def _loader(cls: Class) -> Loader | None:
    found = cls.member("load_weights")
    if not found:
        return Loader(strict=True)
    loader, method = Loader(text=found[1]), _parse(found[1])
    understood = (
        _read_automatic(loader, cls, method) if "AutoWeightsLoader(self" in loader.text else _read_loop(loader, method)
    )
    return loader if understood else None


@functools.cache
def _registry(package: Path) -> dict[str, Class]:
    families = {law.name.removeprefix("family.") for law in laws.parse(FAMILIES)}
    text = Release("", package).text(REGISTRY)
    found = {}
    for name, module, cls in re.findall(r"'(\w+(?:ForCausalLM|ConditionalGeneration))': \('([\w.]+)', '(\w+)'\)", text):
        if module.removeprefix("vllm.models.") in families - {"transformers"}:
            folder = package.parent if "." in module else package / "model_executor/models"
            found[name] = _class_in(package, folder / module.replace(".", "/"), cls)
    return {name: cls for name, cls in found.items() if cls}


def _bias_traits(decoder: Class) -> Iterator[str]:
    code = "\n".join(_members(decoder.path).values())
    calls = re.findall(r"= QKVParallelLinear\(.*", code)
    if len(calls) == 1 and "bias=True" in calls[0]:
        yield "biased"
    elif (
        len(calls) == 1 and re.search(r"bias=(?!False)", calls[0]) and re.search(r"config(\.|, ')attention_bias", code)
    ):
        yield "attention_bias"


def _decoder_traits(chain: list[Loader]) -> Iterator[str]:
    """`chain` has the loaders that a tensor of a layer passes through."""
    last, code = chain[-1], "\n".join(loader.text for loader in chain)
    if last.strict or last.lenient:
        yield "strict" if last.strict else "lenient"
    for trait, mapping, piece in (("strict-qkv", "stacked", "'q_proj'"), ("strict-experts", "expert", "expert_id")):
        loop = re.search(rf"(?s)in {mapping}_params_mapping:\n(.*?)\n +break\n", last.text)
        if last.lenient and loop and piece in last.text and not re.search(r"if \w+ (not )?in params_dict:", loop[1]):
            yield trait
    if not re.search(r"num_hidden_layers|(?<!spec_)layer_(id|index|num)|len\(self\.layers", code):
        yield "counted-layers"
    stacks = r"experts\.(gate_up|down|w13|w2)|fused_expert|\.n?dim(\(\))? == 3|AutoWeightsLoader"
    if re.search("expert_(params_)?mapping", last.text) and not re.search(stacks, last.text):
        yield "single-experts"


def _describe(top: Class) -> dict[str, list[str]]:
    language = _child(top, "language_model") if "language_model" in _children(top) else top
    decoder = _child(language, "model") if language else None
    facts: dict[str, list[str]] = {"traits": []}
    if (method := top.member("load_weights")) and re.search(r"(?m)^ {8}return \w", method[1]):
        facts["traits"].append("tracked")
    if language and not any("ParallelLMHead" in text for _, text in language.construction()):
        facts["traits"].append("headless")
    facts["traits"] += _bias_traits(decoder) if decoder else []
    outer = _loader(top)
    if not outer or not outer.strict:
        return facts
    facts["roots"] = sorted(_children(top) | outer.roots)
    facts["renames"] = [f"{old}>{new}" for old, new in outer.renames]
    chain: list[Loader | None] = [outer]
    for cls in (language, decoder) if language != top else (decoder,):
        if chain[-1] and "params_dict[" not in chain[-1].text:
            chain.append(_loader(cls) if cls else None)
    known = [loader for loader in chain if loader]
    if decoder and len(known) == len(chain):
        facts["decoder"] = sorted(_children(decoder))
        facts["traits"] += _decoder_traits(known)
    spared = {word for loader in known for word in loader.spared}
    spared |= {old for loader in known[1:] for old, _ in loader.renames}
    facts["spared"] = sorted(
        word for word in spared if re.fullmatch(r"[\w.]{2,}", word) and not ALWAYS_SPARED.search(word)
    )
    return facts


def _describe_backend(release: Release) -> dict[str, dict[str, list[str]]]:
    """The Transformers backend has one loader. The architectures that are placed there are all built like Llama."""
    (law,) = (law for law in laws.parse(FAMILIES) if law.name == "family.transformers")
    listed = {word.lstrip("+") for _, words in law.changes for word in words.split()}
    served = listed & set(re.findall(r"'(\w+)': \('transformers', ", release.text(REGISTRY)))
    facts = {"traits": ["tracked"]}
    if "missing_bmp_pattern" in release.text("model_executor/models/transformers/base.py"):
        decoder = ["embed_tokens", "final_layernorm", "layers", "norm"]
        facts = {"traits": ["tracked", "strict"], "roots": ["lm_head", "model"], "decoder": decoder}
        facts |= {"renames": [f"{child}.>model.{child}." for child in decoder], "spared": ["lm_head", "mtp"]}
    return dict.fromkeys(sorted(served), facts)


@functools.cache
def _described(release: Release) -> dict[str, dict[str, list[str]]]:
    return {name: _describe(cls) for name, cls in _registry(release.package).items()} | _describe_backend(release)


def render(releases: Sequence[Release]) -> str:
    names = [release.name for release in releases]
    lines = ["# Written by `python3 -m tools.profiles extract`. Do not edit."]
    for fact, about in FACTS.items():
        values = {
            release.name: {
                name: ",".join(facts[fact]) for name, facts in _described(release).items() if facts.get(fact)
            }
            for release in releases
        }
        lines += ["", f"law loader.{fact}", f"  about {about}", "  source model_executor/models/*.py"]
        lines += [*laws.as_changes(values), f"  binds {laws.spans(values, names)}"]
    return "\n".join(lines) + "\n"
