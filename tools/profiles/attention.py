"""Which attention backends each release tries, and what each of them turns down.

The release's own declarations are asked about a grid of layers, and the answers are written as the conditions that
rules/engine/vllm/backend_conditions.c reads: `gpu:75,80&cache:fp8` holds on those two GPUs with that cache.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .declared import Facts, Unknown, World
from .extract import CONFIG, CONVERTOR, Extracted, Table, cache_dtypes
from .source import Release, order

Grid = dict[str, Sequence[Any]]
Point = dict[str, Any]

GPUS = (70, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
HEADS = range(8, 641, 8)
# Between two of these, code that looks at several properties at once treats all head sizes alike.
HEAD_STEPS = (64, 128, 192, 256, 512, 576)
DTYPES = ("float16", "bfloat16", "float32")
BLOCKS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)  # 0 leaves the choice to vLLM
NOPES = (0, 64, 128, 192, 256)  # qk_nope_head_dim; 0 stands for all others
SWITCH = (0, 1)
OTHER_PLATFORMS = re.compile("ROCM|AITER|XPU|CPU|AMX|IPEX|PALLAS|HPU")
REGISTRIES = ("v1/attention/backends/registry.py", "attention/backends/registry.py", "platforms/interface.py")
PLATFORM = "platforms/cuda.py"
FIRST_DECLARED = (0, 11, 1)  # before it the platform chose in code, and a backend declared only its head sizes


class Gpu:
    """A release that is installed whole, on one GPU, with default options."""

    def __init__(self, release: Release, gpu: int) -> None:
        self.text = Facts(index_topk=2048, qk_nope_head_dim=128, qk_rope_head_dim=64, kv_lora_rank=512)
        self.attention = Facts(flash_attn_version=None, use_trtllm_attention=None, hisparse_config=None)
        model = Facts(hf_text_config=self.text, is_diffusion=False, is_hybrid=False)
        # These only change which multiples of the usual block a kernel takes.
        model.get_head_size = lambda: 128
        model.get_num_attention_heads, model.get_num_kv_heads = lambda _: 32, lambda _: 8
        parallel = Facts(prefill_context_parallel_size=1, decode_context_parallel_size=1)
        config = Facts(attention_config=self.attention, model_config=model, parallel_config=parallel)
        config.cache_config = Facts(cache_dtype="auto")
        envs = Facts(VLLM_BATCH_INVARIANT=False, VLLM_FLASH_ATTN_VERSION=None, VLLM_USE_TRTLLM_ATTENTION=None)
        torch = Facts(**{name: name for name in DTYPES}, half="float16", dtype=str)
        torch.cuda = Facts(get_device_capability=lambda *_: divmod(gpu, 10))
        platform = Facts(is_cuda=lambda: True, is_cuda_alike=lambda: True, device_name="cuda")
        platform.is_rocm = platform.is_xpu = platform.is_cpu = lambda: False
        platform.get_device_capability = lambda *_: self.capability
        platform.has_device_capability = lambda least: gpu >= least
        platform.is_device_capability = lambda same: gpu == same
        platform.is_device_capability_family = lambda family: gpu // 10 == family // 10
        given: dict[str, Any] = {"current_platform": platform, "envs": envs, "override": lambda method: method}
        given |= dict.fromkeys(("get_current_vllm_config", "get_current_vllm_config_or_none"), lambda: config)
        given |= dict.fromkeys(("FA2_AVAILABLE", "FA3_AVAILABLE", "FA4_AVAILABLE"), True)
        given |= dict.fromkeys(("_flashmla_C_AVAILABLE", "_flashmla_extension_C_AVAILABLE"), True)
        installed = ("has_flashinfer", "has_nvidia_artifactory", "has_flashinfer_sparse_mla_sm120")
        given |= dict.fromkeys((*installed, "is_flash_attn_varlen_func_available"), lambda: True)
        given["vllm_is_batch_invariant"] = lambda: False
        self.world = World(release, given, {"torch": torch, "vllm.envs": envs})
        self.capability: Any = self.find("vllm.platforms.interface.DeviceCapability")(gpu // 10, gpu % 10)

    def find(self, name: str) -> Any:
        return self.world.find(name)


@functools.lru_cache(maxsize=len(GPUS))
def _gpu(release: Release, gpu: int) -> Gpu:
    return Gpu(release, gpu)


def _call(function: Any, offered: Mapping[str, Any]) -> Any:
    """Passes those of the offered arguments that this release's function takes."""
    code = getattr(function, "__wrapped__", function).__code__
    taken = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return function(**{name: offered[name] for name in taken if name in offered})


def _points(grid: Grid) -> Iterator[Point]:
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _boxes(grid: Grid, inside: set[tuple[Any, ...]], free: set[tuple[Any, ...]]) -> Iterator[Grid]:
    """Parts of the grid that together cover `inside`, and have no other points but `free` ones."""
    left, allowed = set(inside), inside | free
    for start in itertools.product(*grid.values()):
        if start not in left:
            continue
        box = [[value] for value in start]
        for whole in (True, False):  # an axis that does not matter at all needs no condition
            for axis, values in reversed(list(enumerate(grid.values()))):
                fitting = [
                    v for v in values if allowed.issuperset(itertools.product(*box[:axis], [v], *box[axis + 1 :]))
                ]
                if len(fitting) == len(values) or not whole:
                    box[axis] = fitting
        left.difference_update(itertools.product(*box))
        yield dict(zip(grid, box, strict=True))


def _head_ranges(heads: Sequence[int]) -> list[str]:
    runs = [[head for _, head in run] for _, run in itertools.groupby(enumerate(heads), lambda at: at[1] - 8 * at[0])]
    return [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]


def _condition(axis: str, chosen: Sequence[Any], values: Sequence[Any]) -> str:
    """AXIS:VALUES, or AXIS!VALUES for all but those where that is shorter."""
    others = [value for value in values if value not in chosen]
    spell: Callable[[Any], Any] = _head_ranges if axis == "head" else functools.partial(map, str)
    among, outside = f"{axis}:{','.join(spell(chosen))}", f"{axis}!{','.join(spell(others))}"
    return min(among, outside, key=len)


def _band(head: int) -> int:
    return sum((head >= step) + (head > step) for step in HEAD_STEPS)


def _conditions(grid: Grid, answers: Mapping[tuple[Any, ...], Any], wanted: Any, *, banded: bool = False) -> list[str]:
    """Where the answer is the wanted one. A point without an answer may go either way."""
    inside = {point for point, answer in answers.items() if answer == wanted}
    free = set(itertools.product(*grid.values())) - set(answers) if inside else set()
    found = []
    for box in _boxes(grid, inside, free):
        narrowed = {axis: values for axis, values in box.items() if len(values) < len(grid[axis])}
        whole = dict(grid)
        if banded and "head" in narrowed:
            bands = {_band(head) for head in box["head"]}
            narrowed["head"], whole["head"] = [head for head in HEADS if _band(head) in bands], HEADS
        found.append("&".join(_condition(axis, values, whole[axis]) for axis, values in narrowed.items()) or "always")
    return found


def _answer(question: Callable[..., Any], *arguments: Any) -> bool | None:
    try:
        return bool(question(*arguments))
    except Unknown:
        return None


def _arguments(gpu: Gpu, point: Point) -> Point:
    gpu.attention.flash_attn_version = 4 if point.get("fa4") else None
    gpu.text.qk_nope_head_dim = point.get("nope", 128) or 1
    gpu.text.qk_rope_head_dim = 0 if point.get("head") == 512 else 64
    return {
        "head_size": point.get("head", 128),
        "dtype": point.get("dtype", "bfloat16"),
        "kv_cache_dtype": point.get("cache", "auto"),
        "block_size": point.get("block") or None,
        "use_mla": point.get("kind", "plain") != "plain",
        "use_sparse": point.get("kind") == "sparse",
        "has_sink": bool(point.get("sinks")),
        "use_mm_prefix": bool(point.get("prefix")),
        "num_heads": 16 if point.get("few") else 32,
        "device_capability": gpu.capability,
    }


def _kind(cls: Any) -> str:
    return "sparse" if cls.is_sparse() else "latent" if cls.is_mla() else "plain"


def _takes_head(cls: Any, head: int) -> bool:
    if hasattr(cls, "supports_head_size"):
        return bool(cls.supports_head_size(head))
    try:
        getattr(cls, "validate_head_size", int)(head)
    except ValueError:
        return False
    return True


def _declares(cls: Any, method: str, *arguments: Any) -> bool:
    """A release that does not have the method does not ask."""
    return not hasattr(cls, method) or bool(getattr(cls, method)(*arguments))


TAKES: dict[str, Callable[[Any, Any], bool]] = {
    "kind": lambda cls, kind: not hasattr(cls, "is_sparse") or _kind(cls) == kind,
    "head": _takes_head,
    "dtype": lambda cls, dtype: _declares(cls, "supports_dtype", dtype),
    "cache": lambda cls, cache: _declares(cls, "supports_kv_cache_dtype", cache),
    "block": lambda cls, block: _declares(cls, "supports_block_size", block or None),
    "sinks": lambda cls, sinks: not sinks or _declares(cls, "supports_sink"),
    "prefix": lambda cls, prefix: not prefix or _declares(cls, "supports_mm_prefix"),
    "window": lambda cls, window: not window or _declares(cls, "supports_sliding_window"),
}


def _refusals(grid: Grid, answers: Mapping[tuple[Any, ...], bool | None], *, banded: bool = False) -> list[str]:
    refused = _conditions(grid, answers, False, banded=banded)
    unsure = {point: answer for point, answer in answers.items() if answer is not False}
    return refused + [f"?{words}" for words in _conditions(grid, unsure, None, banded=banded)]


def _combined_refusals(release: Release, path: str, taken: Mapping[str, Mapping[int, list[Any]]]) -> list[str]:
    """`taken` has the values of each property that the backend does not turn down by themselves, for each GPU."""
    gpus = list(taken["head"])
    grid: Grid = {"gpu": gpus}
    for axis in ("kind", "head", "dtype", "cache", "block", "sinks", "prefix"):
        grid[axis] = list(dict.fromkeys(itertools.chain(*taken[axis].values())))
    grid["head"] = list({_band(head): head for head in sorted(grid["head"])}.values())
    grid |= {"fa4": SWITCH} if list(grid["kind"]) == ["plain"] else {"nope": NOPES}
    answers = {}
    for number in gpus:
        gpu = _gpu(release, number)
        combination = gpu.find(path).supports_combination
        own: Grid = {axis: [v for v in grid[axis] if axis not in taken or v in taken[axis][number]] for axis in grid}
        for point in _points(own | {"gpu": [number]}):
            objects = _answer(_call, combination, _arguments(gpu, point))
            answers[tuple(point.values())] = None if objects is None else not objects
        _arguments(gpu, {})
    return _refusals(grid, answers, banded=True)


def _backend_refusals(release: Release, path: str) -> list[str]:
    classes = {gpu: _gpu(release, gpu).find(path) for gpu in GPUS}
    runs = {
        (gpu,): _answer(_declares, cls, "supports_compute_capability", _gpu(release, gpu).capability)
        for gpu, cls in classes.items()
    }
    found = _refusals({"gpu": GPUS}, runs)
    gpus = [gpu for gpu in GPUS if runs[gpu,] is not False]
    values: Grid = {"kind": ("plain", "latent", "sparse"), "head": HEADS, "dtype": DTYPES, "block": BLOCKS}
    values["cache"] = list(cache_dtypes(release))
    taken = {}
    for axis, takes in TAKES.items():
        grid: Grid = {"gpu": gpus, axis: values.get(axis, SWITCH)}
        answers = {(gpu, value): _answer(takes, classes[gpu], value) for gpu in gpus for value in grid[axis]}
        taken[axis] = {gpu: [value for value in grid[axis] if answers[gpu, value] is not False] for gpu in gpus}
        found += _refusals(grid, answers)
    if sum("supports_combination" in vars(base) for base in classes[GPUS[0]].__mro__) > 1:
        found += _combined_refusals(release, path, taken)
    return found


def _registry(release: Release) -> Table:
    """Each name with the path of its class, where the release lists one."""
    text = release.text(*(f"{file}:{name}" for file in REGISTRIES for name in ("AttentionBackendEnum", "_Backend")))
    paths = dict(re.findall(r"(?m)^    ([A-Z][A-Z0-9_]+) = '?([\w.]*)", text))
    if order(release.name) >= FIRST_DECLARED:
        return paths
    constants = dict(re.findall(r"(\w+) = '(vllm\.v1\.[\w.]+)'", release.text(f"{PLATFORM}:get_attn_backend_cls")))
    return {name: constants.get(name) or constants.get(f"{name}_V1", "None") for name in paths}


def names(release: Release) -> Table:
    return dict.fromkeys(_registry(release), "")


def refusals(release: Release) -> Table:
    table = {}
    for name, path in _registry(release).items():
        if not path and name != "CUSTOM":
            table[name] = "always"
        elif path.startswith("vllm.v1.") and not OTHER_PLATFORMS.search(name) and not name.endswith("DIFFKV"):
            try:
                table[name] = "/".join(_backend_refusals(release, path)) or "never"
            except Unknown:
                continue
    return table


def _tried(release: Release, point: Point) -> str:
    gpu = _gpu(release, point["gpu"])
    priorities = gpu.find("vllm.platforms.cuda._get_backend_priorities")
    return ",".join(backend.name for backend in _call(priorities, _arguments(gpu, point)))


def priorities(release: Release) -> Table:
    if order(release.name) < FIRST_DECLARED:
        return {}
    grid: Grid = {
        "kind": ("plain", "latent", "sparse"),
        "gpu": GPUS,
        "head": list({_band(h): h for h in HEADS}.values()),
    }
    grid |= {"cache": list(cache_dtypes(release)), "prefix": SWITCH, "few": SWITCH}
    answers = {tuple(point.values()): _tried(release, point) for point in _points(grid)}
    lists = dict.fromkeys(answers.values())
    return {words: tried for tried in lists for words in _conditions(grid, answers, tried, banded=True)}


def prefix_types(release: Release) -> Table:
    code = release.text(*(f"{file}:is_mm_prefix_lm" for file in (*CONFIG, CONVERTOR)))
    types = re.findall(r"'(\w+)'", " ".join(re.findall(r"MM_PREFIX_LM_MODELS = \((.*)\)", code)))
    signs = {"@bidirectional": "use_bidirectional_attention", "@with-media": "supports_multimodal"}
    if "use_mm_prefix=self.is_sliding" in release.text("model_executor/models/gemma4.py"):
        types.append("@windows-only")
    return dict.fromkeys(types + [word for word, sign in signs.items() if sign in code], "")


def selectors(release: Release) -> Table:
    config, selector = (
        release.text("config/attention.py"),
        release.text("*/attention/selector.py", "attention/selector.py"),
    )
    platform = release.text(f"{PLATFORM}:get_attn_backend_cls")
    towers = release.text("model_executor/models/vision.py:get_vit_attn_backend")
    signs = {
        "variable": "'VLLM_ATTENTION_BACKEND'" in config or "envs.VLLM_ATTENTION_BACKEND" in selector,
        "auto": "value.lower() == 'auto'" in config,
        "checks-name": "Invalid attention backend: " in selector or bool(config),
        "checks-block": "attn_selector_config" in platform and "block_size=None" not in platform,
        "towers-follow": "get_env_variable_attn_backend" in towers or "VLLM_ATTENTION_BACKEND" in towers,
    }
    return {word: "" for word, holds in signs.items() if holds} | {"gpus": ",".join(map(str, GPUS))}


def tower_backends(release: Release) -> Table:
    """`any` is the platform's list. A model's own file may have a shorter one."""
    member = r"(?:AttentionBackendEnum|_Backend)\.(\w+)"
    lists = {"any": release.text(f"{PLATFORM}:get_supported_vit_attn_backends")}
    for path in sorted(release.package.glob("model_executor/models/*.py")):
        if own := re.search(r"if self\.attn_backend not in \{([^}]*)\}:\s+raise", path.read_text()):
            lists[path.stem] = own[1]
    return {name: ",".join(sorted(set(re.findall(member, code)))) for name, code in lists.items() if code}


def cuda_versions(release: Release) -> Table:
    """The oldest releases do not name their wheel's CUDA, which was their image's."""
    dockerfile = release.package.parent / "docker" / "Dockerfile"
    image = re.search(r"ARG CUDA_VERSION=(\d+\.\d+)", dockerfile.read_text()) if dockerfile.exists() else None
    variables = (release.package / "envs.py").read_text()
    wheel = re.search(r'VLLM_MAIN_CUDA_VERSION: str = "([\d.]+)"', variables) or image
    table = {name: found[1] for name, found in (("wheel", wheel), ("image", image)) if found}
    # Until there was a switch for them, the images always loaded NVIDIA's forward-compatibility libraries.
    return table if "VLLM_ENABLE_CUDA_COMPATIBILITY" in variables else table | {"compatibility-on": ""}


EXTRACTED = (
    Extracted("attention.names", "The names of attention backends.", " ".join(REGISTRIES), names),
    Extracted("attention.selectors", "How a backend is named, and what is checked.", "config/attention.py", selectors),
    Extracted("attention.priorities", "The backends that are tried for a layer, in order.", PLATFORM, priorities),
    Extracted(
        "attention.refusals",
        "The layers that each backend turns down, between slashes. After ? that depends on more than is known.",
        "v1/attention/backends/**/*.py",
        refusals,
    ),
    Extracted(
        "attention.prefix-types", "Model types whose image tokens attend both ways.", CONVERTOR, prefix_types, True
    ),
    Extracted("attention.towers", "The backends that vision towers take.", PLATFORM, tower_backends, True),
    Extracted("device.cuda", "The CUDA of the default wheel and image.", "envs.py ../docker/Dockerfile", cuda_versions),
)
