"""What each release does with LoRA adapters and draft models."""

import functools
import re
from collections.abc import Iterator, Mapping

from .source import Release

Table = dict[str, str]

LORA_CONFIG = ("config.py:LoRAConfig", "config/__init__.py:LoRAConfig", "config/lora.py")
LORA_LAYERS = ("lora/layers.py", "lora/layers/*.py")
PEFT = "lora/peft_helper.py"
SPECULATION = ("config.py:SpeculativeConfig", "config/__init__.py:SpeculativeConfig", "config/speculative.py")
PROPOSERS = (
    "v1/spec_decode/eagle.py",
    "v1/spec_decode/llm_base_proposer.py",
    "v1/worker/gpu/spec_decode/eagle/utils.py",
)

# A word is in force where its pattern matches its sources.
LORA_FEATURES = {
    "experts": (LORA_LAYERS, r"class FusedMoEWithLoRA"),
    "experts-stay-cut": (LORA_LAYERS, r"assert not self\.base_layer\.use_ep,"),
    "extra-vocabulary": (LORA_LAYERS, r"lora_config\.lora_extra_vocab_size"),
    "many-slices": (LORA_LAYERS, r"class MergedColumnParallelLinearVariableSlice"),
    "no-eplb": (LORA_CONFIG, r"if parallel_config\.enable_eplb:\s+raise"),
    "optional-embeddings": (LORA_CONFIG, r"enable_embedding_modules: bool = False"),
    "packed-targets": (("lora/utils.py",), r"packed_children"),
    "rank-pattern": ((PEFT,), r"max\(\[self\.r, \*self\.rank_pattern"),
    "saved-classifier": ((PEFT,), r"not in \['classifier', 'score'\]"),
}
DRAFT_FEATURES = {
    "compares-embeddings": (PROPOSERS, r"has_own_embed_tokens"),
    "one-cache-group": (PROPOSERS, r"belong to the same kv cache group"),
    "serves-speculators": (("transformers_utils/config.py",), r"speculative_config\['model'\] = model"),
    "same-tp": (("v1/spec_decode/draft_model.py",), r"if draft_tp != tgt_tp:\s+raise"),
    "same-vocabulary": (SPECULATION, r"if target_vocab_size != draft_vocab_size:\s+raise"),
    "no-whole-models": (SPECULATION, r"with draft model is not supported yet"),
}
# The same for the body of a model's class, or of a class that it inherits from or holds.
CLASS_TRAITS = {
    "embedding": r"embedding_modules\b[^=\n]*= \{[^}]*\"input_embeddings\"",
    "head": r"embedding_modules\b[^=\n]*= \{[^}]*\"lm_head\"",
    "alias": r"self\.lm_head = self\.model\.embed_tokens",
    "by-config": r"language_model = init_vllm_registered_model\((?:(?!architectures)[^()]|\([^()]*\))*\)",
    "stacked": r"is_3d_moe_weight\b[^=\n]*= True",
    "towers": r"def get_num_mm_encoder_tokens|def get_mm_lora_token_counts",
}


def _words(code: str) -> Table:
    return dict.fromkeys(re.findall(r"\w+", code), "")


def _features(release: Release, features: Mapping[str, tuple[tuple[str, ...], str]]) -> Table:
    return {word: "" for word, (sources, pattern) in features.items() if re.search(pattern, release.text(*sources))}


def lora_features(release: Release) -> Table:
    limit = re.search(r"vocab_size > (\d+):\s+raise", release.text(*LORA_LAYERS))
    return _features(release, LORA_FEATURES) | ({"most-vocabulary": limit[1]} if limit else {})


def draft_features(release: Release) -> Table:
    return _features(release, DRAFT_FEATURES)


def lora_ranks(release: Release) -> Table:
    listed = re.findall(r"(?:possible_max_ranks = \(|MaxLoRARanks = Literal\[)([\d, ]+)", release.text(*LORA_CONFIG))
    return _words(" ".join(listed))


def refused_adapter_keys(release: Release) -> Table:
    code = release.text(f"{PEFT}:_validate_features")
    return _words(" ".join(re.findall(r"if self\.(\w+):\s+error_msg\.append", code)))


def adapter_initializations(release: Release) -> Table:
    return _words(" ".join(re.findall(r"lower\(\) in \(([^)]*)\)", release.text(f"{PEFT}:_init_is_supported"))))


def eagle3_targets(release: Release) -> Table:
    pattern = r"(?:eagle3_target|aux_hidden_states)_supported = \[([^]]*)\]"
    return _words(" ".join(re.findall(pattern, release.text(*SPECULATION))))


@functools.cache
def _class_bodies(release: Release) -> Table:
    paths = [*release.package.glob("model_executor/models/**/*.py"), *release.package.glob("models/**/*.py")]
    code = "\n".join(path.read_text() for path in sorted(paths) if not path.name.startswith("interfaces"))
    return {match[1]: match[0] for match in re.finditer(r"(?m)^class (\w+).*\n(?:[ )].*\n|\n)*", code)}


def _lineage(bodies: Table, name: str, seen: set[str], *, holds: bool = True) -> Iterator[str]:
    """A class's body, then those of the language model that it holds and of its bases."""
    if name in seen or name not in bodies:
        return
    seen.add(name)
    yield bodies[name]
    held = re.findall(r"self\.language_model = (\w+)\(|architectures ?= ?\[\"(\w+)\"\]", bodies[name]) if holds else []
    for built, named in held:
        yield from _lineage(bodies, built or named, seen)
    for base in re.findall(r"\w+", re.sub(r"#.*", "", bodies[name]).partition(":")[0]):
        yield from _lineage(bodies, base, seen, holds=holds and "self.language_model = " not in bodies[name])


def lora_traits(release: Release) -> Table:
    registered = re.findall(r"'(\w+)': \('[\w.]+', '(\w+)'\)", release.text("model_executor/models/registry.py"))
    table = {}
    for architecture, cls in registered:
        lineage = list(_lineage(_class_bodies(release), cls, set()))
        # Only the nearest class that makes a head runs its code.
        maker = next((body for body in lineage if "self.lm_head = " in body), "")
        code = "\n".join(lineage)
        traits = [
            word for word, pattern in CLASS_TRAITS.items() if re.search(pattern, maker if word == "alias" else code)
        ]
        traits = [word for word in traits if word != "alias" or "head" in traits]
        if traits:
            table[architecture] = ",".join(traits)
    return table
