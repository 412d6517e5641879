"""Which kernels a release has for quantized linears and for experts, and what each expert kernel takes.

An expert kernel states what it takes in small methods. They are run here against stand-ins. Whatever the stand-ins
cannot answer is tried both ways, so a table leaves out only what the kernel refuses on every machine.
"""

import __future__

import ast
import functools
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from .source import Release, outline

Table = dict[str, str]

EXPERTS = "model_executor/layers/fused_moe"
ORACLES = f"{EXPERTS}/oracle"
CHOICES = "config/kernel.py"
LINEAR = "model_executor/kernels/linear/__init__.py"
OLD_LINEAR = "model_executor/layers/quantization/kernels/mixed_precision/__init__.py"

GPUS = {"75": [75], "80": [80, 86], "89": [89], "90": [90], "100": [100, 103], "120": [120, 121]}
# A config's hidden_act does not say which variant a model's code asks for.
ACTIVATIONS = {
    "silu": ["silu", "swigluoai", "swigluoai_uninterleave", "swiglustep", "situ"],
    "gelu": ["gelu", "gelu_tanh"],
    "ungated": ["relu2_no_mul", "silu_no_mul", "gelu_no_mul"],
}
PARALLEL_MODES = {
    "ep": {"use_ep": True, "ep_size": 2, "dp_size": 1},
    "dp-ep": {"use_ep": True, "ep_size": 2, "dp_size": 2, "use_all2all_kernels": True},
}


class Unknown:
    """A value that the source does not settle. Each test of it takes the next of `guesses`."""

    guesses: list[bool] = []  # noqa: RUF012
    taken = 0

    def __getattr__(self, name: str) -> "Unknown":
        return self

    def __call__(self, *arguments: object, **named: object) -> "Unknown":
        return Answer()

    def __bool__(self) -> bool:
        if Unknown.taken == len(Unknown.guesses):
            Unknown.guesses.append(False)
        Unknown.taken += 1
        return Unknown.guesses[Unknown.taken - 1]

    def __eq__(self, other: object) -> bool:
        return bool(UNKNOWN)

    __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __eq__

    def __hash__(self) -> int:
        raise TypeError("a set cannot say whether it holds an unknown value")


class Answer(Unknown):
    """What one call returned. It is as true in a second test as in the first."""

    truth: bool | None = None

    def __bool__(self) -> bool:
        self.truth = super().__bool__() if self.truth is None else self.truth
        return self.truth

    def __getattr__(self, name: str) -> Unknown:
        return UNKNOWN


UNKNOWN = Unknown()
# Each way of storing experts: the file that chooses its kernel, and its keys for weights and activations.
FORMATS: dict[str, tuple[str, list[tuple[object, object]]]] = {
    "plain": ("unquantized", [(None, None)]),
    "fp8": (
        "fp8",
        [
            (f"kFp8Static{weights}Sym", f"kFp8{inputs}Sym")
            for weights in ("Tensor", "Channel")
            for inputs in ("StaticTensor", "DynamicTensor", "DynamicToken")
        ],
    ),
    "fp8-block": ("fp8", [("kFp8Static128BlockSym", "kFp8Dynamic128Sym")]),
    "nvfp4": ("nvfp4", [("kNvfp4Static", "kNvfp4Dynamic")]),
    "nvfp4-a16": ("nvfp4", [("kNvfp4Static", None)]),
    "mxfp4": ("mxfp4", [("kMxfp4Static", UNKNOWN)]),
    "int": ("int_wna16", [(UNKNOWN, UNKNOWN)]),
}


def may_hold(test: Callable[[], object]) -> bool:
    """Whether any guesses make the test true. Code that the stand-ins cannot run may."""
    Unknown.guesses = []
    while True:
        Unknown.taken = 0
        try:
            if test():
                return True
        except (TypeError, AttributeError, LookupError, ValueError, NotImplementedError, AssertionError):
            return True
        while Unknown.guesses and Unknown.guesses[-1]:
            Unknown.guesses.pop()
        if not Unknown.guesses:
            return False
        Unknown.guesses[-1] = True


class Known:
    """An object with these attributes, and `otherwise` for the rest."""

    def __init__(self, otherwise: Callable[[str], object] = lambda _: UNKNOWN, **known: object) -> None:
        self.__dict__.update(known, _otherwise=otherwise)

    def __getattr__(self, name: str) -> object:
        return self.__dict__["_otherwise"](name)


def _platform(capability: int) -> Known:
    def number(asked: int | tuple[int, int]) -> int:
        return asked if isinstance(asked, int) else asked[0] * 10 + asked[1]

    return Known(
        is_cuda=lambda: True,
        is_cuda_alike=lambda: True,
        is_rocm=lambda: False,
        is_xpu=lambda: False,
        is_cpu=lambda: False,
        supports_fp8=lambda: capability >= 89,
        support_deep_gemm=lambda: capability >= 90 and UNKNOWN,
        has_device_capability=lambda asked: capability >= number(asked),
        is_device_capability=lambda asked: capability == number(asked),
        is_device_capability_family=lambda asked: capability // 10 == asked // 10,
    )


class _Kernel(type):
    def __getattr__(cls, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return UNKNOWN


@functools.cache
def _definitions(release: Release) -> dict[str, list[str]]:
    """The kernel classes, each as its header and the methods that say what it takes."""
    found: dict[str, list[str]] = {}
    for path in sorted(release.package.glob(f"{EXPERTS}/**/*.py")):
        if not re.search("def (_supports_|supports_lora|get_clses)|^class .*Experts", path.read_text(), re.MULTILINE):
            continue
        for name, text in outline(path):
            owner, _, member = name.partition(".")
            if text.startswith("class "):
                found[name] = [text]
            elif owner in found and re.match("_supports_|supports_lora|get_clses|executed_act|is_supported_c", member):
                found[owner].append(text)
    return found


class Names(dict[str, Any]):
    """The globals of the code that is run. Kernel classes are built when they are first named."""

    def __init__(self, release: Release) -> None:
        harmless = (staticmethod, classmethod, all, any, bool, list, tuple, set, ValueError, NotImplementedError)
        super().__init__({each.__name__: each for each in harmless}, __builtins__={})
        self.release = release
        self["MoEActivation"] = Known(str.lower)
        self["rocm_aiter_ops"] = Known(lambda _: lambda: False)
        self["is_deep_gemm_supported"] = lambda: self["current_platform"].support_deep_gemm()
        self["abstractmethod"] = lambda method: method

    def __missing__(self, name: str) -> object:
        if name in _definitions(self.release):
            self[name] = self._build(name)
            return self[name]
        if re.search("Mo[eE]Backend$", name):
            return Known(str)
        return name if re.match("k[A-Z]", name) else UNKNOWN

    def define(self, code: str) -> dict[str, Any]:
        made = {name: self[name] for name in ("staticmethod", "classmethod", "abstractmethod")}
        # Annotations stay unevaluated under this flag.
        exec(compile(code, "vllm", "exec", __future__.annotations.compiler_flag), self, made)
        return made

    def _build(self, name: str) -> type:
        header, *methods = _definitions(self.release)[name]
        parents = re.findall(r"(\w+)[,)]", header)
        bases = tuple(self[parent] for parent in parents if parent in _definitions(self.release) and parent != name)
        members = self.define(textwrap.dedent("\n".join(methods)))
        # A kernel that replaces the common test may ignore the methods that it calls.
        if bases and any(re.search(r"def is_supported_config\((?!(?s:.*)\.is_supported_config\()", m) for m in methods):
            members["takes_anything"] = True
        return _Kernel(name, bases, members)


def _literal(release: Release, *symbols: str) -> Table:
    return dict.fromkeys(re.findall(r"'(\w+)'", release.text(*(f"{CHOICES}:{symbol}" for symbol in symbols))), "")


def expert_backend_names(release: Release) -> Table:
    return _literal(release, "MoEBackend", "InTreeMoEBackend")


def linear_backend_names(release: Release) -> Table:
    return _literal(release, "LinearBackend")


def _takes_format(kernel: Any, weights: object, inputs: object) -> object:
    if kernel.executed_activation_key is not UNKNOWN:
        inputs = kernel.executed_activation_key(weights, inputs)
    return kernel._supports_quant_scheme(weights, inputs)


def _uses(names: Names, kernel: Any, keys: list[tuple[object, object]], checks_lora: bool) -> set[str]:
    """The GPUs, activations and modes in which a kernel may run this format. Empty if there is no GPU."""

    def may(test: Callable[..., object], *arguments: object) -> bool:
        return kernel.takes_anything is True or may_hold(lambda: test(*arguments))

    uses = set()
    for gpu, capabilities in GPUS.items():
        for capability in capabilities:
            names["current_platform"] = _platform(capability)
            if may(kernel._supports_current_device) and any(may(_takes_format, kernel, *key) for key in keys):
                uses.add(gpu)
    if not uses:
        return uses
    names["current_platform"] = UNKNOWN
    uses |= {kind for kind, each in ACTIVATIONS.items() if any(may(kernel._supports_activation, one) for one in each)}
    if not may(kernel._supports_no_act_and_mul):
        uses.discard("ungated")
    for mode, sizes in PARALLEL_MODES.items():
        uses |= {mode} if may(kernel._supports_parallel_config, Known(lambda _: UNKNOWN, **sizes)) else set()
    return uses | ({"lora"} if not checks_lora or may(kernel.supports_lora) else set())


def _kernels_of(names: Names, functions: Table, backends: str) -> Iterator[Any]:
    """The classes behind the enum members that `backends` spells, and behind their batched twins."""
    members = re.findall(r"Backend\.(\w+)", backends)
    code = functions.get("backend_to_kernel_cls", "")
    if not members or not code:
        yield UNKNOWN
        return
    twins = {twin for each in members for twin in (each, f"BATCHED_{each}", f"{each}_BATCHED")}
    for member in twins & (set(re.findall(r"Backend\.(\w+)", code)) | set(members)):
        try:
            found = names.define(code)["backend_to_kernel_cls"](member)
        except (ValueError, NotImplementedError, TypeError, AttributeError):
            found = UNKNOWN
        yield from found if isinstance(found, list) else [found]


def _offered(functions: Table) -> Table:
    """Each name that a file maps to its backends, with their code. A name that it passes over has none."""
    mappers = [code for name, code in functions.items() if re.fullmatch(r"(map|_resolve)_\w+_backend", name)]
    tables = [node for node in ast.walk(ast.parse("\n".join(mappers))) if isinstance(node, ast.Dict)]
    if len(tables) != 1:
        return {}
    pairs = zip(tables[0].keys, tables[0].values, strict=True)
    offered = {ast.literal_eval(key): ast.unparse(value) for key, value in pairs if key}
    ignored = re.findall(r"if runner_backend not in .(.*).:", "\n".join(functions.values()))
    return offered | dict.fromkeys(re.findall(r"'(\w+)'", " ".join(ignored)), "")


def expert_backends(release: Release) -> Table:
    names = Names(release)
    table: Table = {}
    checks_lora = "supports_lora()" in release.text(f"{EXPERTS}/modular_kernel.py:is_supported_config")
    every = [*GPUS, *ACTIVATIONS, *PARALLEL_MODES, "lora"]
    choices = expert_backend_names(release).keys() - {"auto"}
    for stored, (oracle, keys) in FORMATS.items():
        path = release.package / ORACLES / f"{oracle}.py"
        functions = dict(outline(path)) if path.exists() else {}
        offered = _offered(functions)
        table |= {stored: ""} if offered else {}
        for name in offered.keys() & choices:
            uses: set[str] = set()
            for kernel in _kernels_of(names, functions, offered[name]):
                uses |= _uses(names, kernel, keys, checks_lora) if isinstance(kernel, type) else set(every)
            if uses:
                table[f"{stored}.{name}"] = ",".join(f"no-{word}" for word in every if word not in uses)
    return table


def forcing_variables(release: Release) -> Table:
    """FORMAT.VARIABLE to the start of the names of the backends that setting it allows."""
    table = {}
    for stored, (oracle, _) in FORMATS.items():
        code = release.text(f"{ORACLES}/{oracle}.py")
        for variable in re.findall(r"Found (VLLM_USE_FLASHINFER_MOE_\w+)=1, but no", code):
            table[f"{stored}.{variable}"] = "flashinfer"
        test = (
            r"if envs\.is_set\('(\w+GEMM)'\) or envs\.is_set\('(\w+GEMM)'\):\n(?:.*\n){3} +else:\n.*\n.*return_or_raise"
        )
        if match := re.search(test, code):
            table |= {f"{stored}.{variable}": "deep_gemm" for variable in match.groups()}
    return table


def _cuda_kernels(release: Release, *lists: str) -> set[str]:
    code = release.text(*(f"{file}:_POSSIBLE_{name}KERNELS" for file in (LINEAR, OLD_LINEAR) for name in lists))
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?:CUDA:|=) \[([^]]*)", code))))


def integer_kernels(release: Release) -> Table:
    return {name.removesuffix("LinearKernel"): "" for name in _cuda_kernels(release, "")}


def linear_backends(release: Release) -> Table:
    """Empty where a backend without a kernel for a layer is passed over."""
    if "kernel exists for mixed-precision layers" not in release.text(f"{LINEAR}:choose_mp_linear_kernel"):
        return {}
    lists = {"int": [""], "fp8": ["FP8_", "FP8_BLOCK_", "WFP8A16_"], "nvfp4": ["NVFP4_"]}
    backends = re.findall(r"'(\w+)': \{([^}]*)\}", release.text(f"{LINEAR}:_LINEAR_BACKEND_KERNEL_MAP"))
    return dict.fromkeys(lists, "") | {
        f"{stored}.{name}": ""
        for stored, names in lists.items()
        for name, kernels in backends
        if _cuda_kernels(release, *names) & set(kernels.split(", "))
    }
