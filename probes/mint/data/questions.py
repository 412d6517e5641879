"""Asks an installed vLLM about itself and about one checkpoint, of which it gets the configs and nothing else.

Only the runtime's own refusal is a "no". A symbol that is gone is "ungrounded", a missing GPU is "no-lane", and any
other failure is "not-run".
"""

from __future__ import annotations

import contextlib
import copy
import enum
import importlib
import importlib.metadata
import json
import linecache
import os
import platform
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

PACKAGES = ("vllm", "torch", "transformers", "triton", "flashinfer-python", "compressed-tensors")
DENSE_HELPERS = {"nvfp4": "fp4", "fp8": "fp8", "fp8-block": "block_fp8"}
QUANTIZATION = "vllm.model_executor.layers.quantization"
REGISTRY = "vllm.model_executor.models.registry"
SELECTOR = re.compile(r"select_\w*moe_backend|detect_nvfp4_moe_support")
UNRESOLVED = re.compile(r"are not supported for now|not supported (in-tree )?anymore|Transformers does not recognize")
UNREADABLE = re.compile(r"Unknown quantization method|Transformers does not recognize")
SECRET = re.compile(r"_(KEY|TOKEN|SECRET|PASSWORD)(_|$)")
LARGE = 1 << 18  # elements


class Unknown(Exception):
    def __init__(self, answer: str, detail: str) -> None:
        super().__init__(detail)
        self.answer = answer


def describe(error: BaseException) -> str:
    if type(error).__name__ == "ValidationError":  # pydantic's own text repeats every argument
        error = ValueError(error.errors()[0]["msg"].removeprefix("Value error, "))  # type: ignore[attr-defined]
    text = re.split(
        r" (?:Must be one of|Supported architectures:|This could be because) ", " ".join(str(error).split())
    )[0]
    return (text if isinstance(error, Unknown) else f"{type(error).__name__}: {text}")[:400]


def symbol(module: str, name: str) -> Any:
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name == module.partition(".")[0]:
            raise Unknown("not-run", f"this Python has no {error.name}") from None
        if f"{module}.".startswith(f"{error.name}."):
            raise Unknown("ungrounded", f"there is no module {module}") from None
        raise
    if not hasattr(found, name):
        raise Unknown("ungrounded", f"{module} has no {name}")
    return getattr(found, name)


def is_refusal(error: BaseException, folder: str) -> bool:
    """A `raise` of vLLM's own, under `folder`, that does not merely pass on another failure."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    deliberate = linecache.getline(last.filename, last.lineno or 0).lstrip().startswith("raise ")
    own = last.filename.startswith(os.path.join(symbol("vllm", "__path__")[0], folder))
    return type(error) in (ValueError, NotImplementedError) and deliberate and own and error.__context__ is None


def versions() -> Facts:
    found = {"python": platform.python_version()}
    for name in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return {"packages": {name: version for name, version in found.items() if version}}


def device() -> Facts:
    cuda = symbol("torch", "cuda")
    if not cuda.is_available() or not symbol("torch", "version").cuda:
        raise Unknown("no-lane", "this runtime's PyTorch finds no usable CUDA device")
    major, minor = cuda.get_device_capability(0)
    return {"vendor": "nvidia", "capability": f"{major}.{minor}"}


def dense_helper(suffix: str) -> Facts:
    operators, name, unloaded = symbol("torch", "ops"), f"cutlass_scaled_mm_supports_{suffix}", None
    for library in ("vllm._C", "vllm._C_stable_libtorch"):
        try:
            importlib.import_module(library)
        except ModuleNotFoundError:
            pass
        except ImportError as error:
            unloaded = error
    if not hasattr(operators._C, name):
        if unloaded:
            device()
            raise unloaded
        raise Unknown("ungrounded", f"torch.ops._C has no {name}")
    on = device()
    supported = getattr(operators._C, name)(int(on["capability"].replace(".", "")))
    if not isinstance(supported, bool):
        raise Unknown("ungrounded", f"{name} returned {supported!r}")
    return {"answer": "yes" if supported else "no", "detail": f"torch.ops._C.{name}", **on}


def names_in(collection: Any) -> list[str]:
    names = sorted(collection)
    if not names or not all(isinstance(name, str) for name in names):
        raise Unknown("ungrounded", "the runtime's list is empty, or is not one of names")
    return names


def architectures() -> list[str]:
    symbol("vllm.plugins", "load_general_plugins")()  # they register models and handlers, as in the engine
    return names_in(symbol(REGISTRY, "ModelRegistry").get_supported_archs())


def handlers() -> list[str]:
    symbol("vllm.plugins", "load_general_plugins")()
    return names_in(symbol(QUANTIZATION, "QUANTIZATION_METHODS"))


def without_code(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_code(item) for key, item in value.items() if key != "auto_map"}
    return value


@contextlib.contextmanager
def watching_the_device() -> Iterator[list[str]]:
    """Collects the functions through which the block asked about the platform."""
    asked: list[str] = []

    def watch(frame: Any, _event: str, _argument: object) -> None:
        if re.search(r"/(vllm/platforms|torch/cuda)/", frame.f_code.co_filename):
            asked.append(frame.f_code.co_name)

    sys.setprofile(watch)
    try:
        yield asked
    finally:
        sys.setprofile(None)


def weightless(torch: Any) -> Any:
    """A context in which each large tensor is one element, repeated. Small ones stay whole: layers read expert maps."""

    def make(_mode: object, function: Any, _types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in (torch.empty, torch.zeros, torch.ones, torch.full):
            shaped = function(*args, **{**kwargs, "device": "meta", "pin_memory": False})
            if shaped.numel() > LARGE:
                return torch.empty(1, dtype=shaped.dtype, device=kwargs.get("device")).expand(shaped.shape)
        return function(*args, **kwargs)

    return type("Weightless", (torch.overrides.TorchFunctionMode,), {"__torch_function__": make})()


def build_around_attention(torch: Any, build: Any, config: Any) -> Any:
    """Attention can need the other ranks, and has no say in the experts' kernel: a class that fails is left empty."""
    emptied = set()
    while True:
        try:
            return build(vllm_config=config)
        except Exception as error:
            owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
            kinds: list[Any] = [type(owner) for owner in owners if isinstance(owner, torch.nn.Module)]
            kinds = [kind for kind in kinds if kind.__name__.endswith("Attention") and kind not in emptied]
            if not kinds:
                raise
            traceback.print_exc()
            emptied.add(kinds[0])
            kinds[0].__init__ = lambda self, *_, **__: torch.nn.Module.__init__(self)
            config.compilation_config.static_forward_context.clear()


def kernel_of(method: Any) -> str:
    held = vars(method).items()
    picks = [value.name for name, value in held if name.endswith("backend") and isinstance(value, enum.Enum)]
    picks += [value.__name__ for name, value in held if name == "experts_cls" and isinstance(value, type)]
    picks = picks or [name for name, value in held if name.startswith(("use_", "allow_")) and value is True]
    return type(method).__name__ + (f" ({', '.join(picks)})" if picks else "")


class Checkpoint:
    def __init__(self, request: Facts, folder: Path) -> None:
        self.request, self.folder = request, folder
        files = {name: json.loads(text) for name, text in request["files"].items()}
        # Whether the runtime sees here all that it would see of the config in a launch.
        self.is_whole = without_code(files) == files and not request["other_format"]
        for name, content in files.items():
            (folder / name).write_text(json.dumps(without_code(content)))
        self.outcome: Any = None
        self.uninspected: Exception | None = None

    def arguments(self) -> Any:
        given = {name.replace("-", "_"): value for name, value in self.request["options"].items()}
        for name, value in given.items():
            if value in ("true", "false") or value.startswith("{"):
                given[name] = without_code(json.loads(value))
        fixed = {"model": str(self.folder), "trust_remote_code": False, "skip_tokenizer_init": True}
        return symbol("vllm.engine.arg_utils", "EngineArgs")(**given, **fixed, enforce_eager=True)

    def inspect(self, job: Callable[[], object]) -> object:
        """The registry takes a class that it fails to import, as without a driver, for one that is not supported."""
        try:
            return job()
        except Exception as error:
            self.uninspected = error
            raise

    def model_config(self) -> Any:
        """The runtime's own reading of the config, or the exception that it ended in."""
        if self.outcome is None:
            arguments = self.arguments()
            registry: Any = importlib.import_module(REGISTRY)
            registry._run_in_subprocess = self.inspect
            try:
                self.outcome = arguments.create_model_config()
            except Exception as error:
                traceback.print_exc()
                self.outcome = error
        return self.outcome

    def architecture(self) -> Facts:
        if set(self.request["architectures"]) & set(architectures()):
            return {"answer": "yes"}
        outcome = self.model_config()
        if not isinstance(outcome, Exception):
            return {"answer": "no", "fallback": True, "detail": "the runtime resolves it to another implementation"}
        if self.uninspected or not isinstance(outcome, ValueError) or not UNRESOLVED.search(str(outcome)):
            detail = f"the fallback is untested: {describe(self.uninspected or outcome)}"
            return {"answer": "no", "fallback": True, "detail": detail}
        if not self.is_whole:
            detail = "the checkpoint brings code or a second config, which was not tried"
            return {"answer": "no", "fallback": True, "detail": detail}
        return {"answer": "no", "detail": describe(outcome)}

    def parses(self, name: str) -> bool:
        try:
            symbol(QUANTIZATION, "get_quantization_config")(name).from_config(
                copy.deepcopy(self.request["quantization"])
            )
        except Exception:
            return False
        return True

    def config_accepted(self) -> Facts:
        declared, model = self.request["method"], self.model_config()
        if isinstance(model, Exception):
            if isinstance(model, ValueError) and UNREADABLE.search(str(model)) and self.is_whole:
                return {"answer": "no", "detail": describe(model)}
            if not self.request["options"] and self.parses(declared):
                return {"answer": "yes", "detail": f"by the handler {declared}, asked apart from the model's config"}
            raise model
        if not model.quantization:
            raise Unknown("ungrounded", "the runtime found no quantization config to read")
        parse = symbol("vllm.model_executor.model_loader.weight_utils", "get_quant_config")
        load_config = symbol("vllm.config", "LoadConfig")()
        try:
            with watching_the_device() as asked:
                parsed = parse(model, load_config)
        except Exception as error:
            if not is_refusal(error, "model_executor/layers/quantization"):
                raise
            # Which handler of a family gets a config can depend on the GPU. Such a refusal holds on that GPU alone.
            family = [name for name in handlers() if declared in name and name != model.quantization]
            on = device() if asked or any(map(self.parses, family)) else {}
            return {"answer": "no", "detail": describe(error), **on}
        on = {}
        with contextlib.suppress(Unknown):
            on = device() if asked else {}
        return {"answer": "yes", "detail": f"as {model.quantization}, by {type(parsed).__name__}", **on}

    def become_first_rank(self, config: Any) -> None:
        """One process stands for the first of the ranks. Building layers reads the groups' sizes and sends nothing."""
        state = importlib.import_module("vllm.distributed.parallel_state")
        state.init_distributed_environment(1, 0, f"file://{self.folder}/rendezvous", 0, backend="gloo")
        state.initialize_model_parallel(1, 1)
        parallel, tp, dp = config.parallel_config, self.request["tp"], self.request["dp"]
        parallel.tensor_parallel_size = state.get_tp_group().world_size = tp
        parallel.data_parallel_size = state.get_dp_group().world_size = dp
        parallel.enable_expert_parallel = self.request["expert_parallel"]
        state.get_ep_group().world_size = tp * dp

    def expert_kernels(self) -> Facts:
        """The model's own code builds its layers, so the selector gets this model's shape, activation and routing."""
        symbol("vllm", "__path__")
        on, torch = device(), importlib.import_module("torch")
        if not symbol("vllm.platforms", "current_platform").is_cuda():
            raise Unknown("no-lane", "vLLM does not take this host for a CUDA platform")
        if isinstance(self.model_config(), Exception):
            raise self.model_config()
        build = symbol("vllm.model_executor.model_loader.utils", "initialize_model")
        expert_method = symbol("vllm.model_executor.layers.fused_moe", "FusedMoEMethodBase")
        config = self.arguments().create_engine_config()
        with symbol("vllm.config", "set_current_vllm_config")(config):
            self.become_first_rank(config)
            torch.set_default_dtype(config.model_config.dtype)
            try:
                with torch.device("cuda"), weightless(torch):
                    model = build_around_attention(torch, build, config)
            except Exception as error:
                selecting = any(SELECTOR.fullmatch(frame.name) for frame in traceback.extract_tb(error.__traceback__))
                if not selecting or not is_refusal(error, "model_executor/layers"):
                    raise
                return {"answer": "no", "detail": describe(error), **on}
        methods = (getattr(module, "quant_method", None) for module in model.modules())
        picks = dict.fromkeys(kernel_of(method) for method in methods if isinstance(method, expert_method))
        if not picks:
            raise Unknown("ungrounded", "the model was built without a fused expert layer")
        return {"answer": "yes", "detail": "; ".join(picks), **on}


def attempt(ask: Callable[..., Facts], *arguments: object) -> Facts:
    try:
        return ask(*arguments)
    except Unknown as unknown:
        return {"answer": unknown.answer, "detail": describe(unknown)}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return {"answer": "not-run", "detail": describe(error)}


def main(request: Facts, say: Callable[..., None]) -> None:
    say("versions", **versions())
    inherited = (name for name in os.environ if name.startswith("VLLM_") and not SECRET.search(name))
    say("environment", variables={name: os.environ[name] for name in inherited})
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(request["environment"])
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # the one-process group needs no network
        os.environ.update(HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1", VLLM_CACHE_ROOT=f"{scratch}/cache")
        say("architecture-registered", **attempt(lambda: {"names": architectures()}))
        say("handler-registered", **attempt(lambda: {"names": handlers()}))
        for name, suffix in DENSE_HELPERS.items():
            say("dense-helper", of=name, **attempt(dense_helper, suffix))
        if "checkpoint" not in request:
            return
        checkpoint = Checkpoint(request["checkpoint"], Path(scratch))
        asks = {
            "architecture-registered": checkpoint.architecture,
            "config-accepted": checkpoint.config_accepted,
            "expert-kernel-path": checkpoint.expert_kernels,
        }
        for question, of in request["questions"]:
            say(question, of=of, **attempt(asks[question]))
