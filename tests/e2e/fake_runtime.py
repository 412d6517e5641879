"""A virtual environment with a small imitation of vLLM and PyTorch, which has their module paths and their refusals."""

import json
import textwrap
import venv
from pathlib import Path

LAYERS = "vllm/model_executor/layers"
REGISTRY = "vllm/model_executor/models/registry.py"
SELECTOR = f"{LAYERS}/fused_moe/oracle.py"
HANDLER = f"{LAYERS}/quantization/fp8.py"

FILES = {
    "torch.py": """
        import contextlib, os
        from types import SimpleNamespace as Names
        GPU = os.environ.get("FAKE_GPU")
        cuda = Names(is_available=lambda: bool(GPU), get_device_capability=lambda _: divmod(int(GPU), 10))
        version, ops = Names(cuda="13.0"), Names(_C=Names())
        nn, overrides = Names(Module=type("Module", (), {})), Names(TorchFunctionMode=contextlib.nullcontext)
        device, set_default_dtype = contextlib.nullcontext, id
    """,
    "vllm/__init__.py": "print('a banner on standard output', end='')",
    "vllm/_C.py": """
        import torch
        torch.ops._C.cutlass_scaled_mm_supports_fp8 = lambda capability: capability >= 89
    """,
    "vllm/plugins.py": "def load_general_plugins(): pass",
    "vllm/config.py": "from contextlib import nullcontext as LoadConfig, nullcontext as set_current_vllm_config",
    "vllm/platforms/__init__.py": "class current_platform: is_cuda = lambda: True",
    "vllm/distributed/parallel_state.py": """
        from unittest.mock import Mock
        init_distributed_environment = initialize_model_parallel = get_tp_group = get_dp_group = get_ep_group = Mock()
    """,
    REGISTRY: """
        class ModelRegistry:
            get_supported_archs = lambda: ["LlamaForCausalLM", "MixtralForCausalLM", "TransformersForCausalLM"]
    """,
    "vllm/engine/arg_utils.py": """
        import contextlib, json, pathlib
        from types import SimpleNamespace as Names
        from unittest.mock import Mock
        from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
        from vllm.model_executor.models import registry

        class EngineArgs(Names):
            def create_model_config(self):
                config = json.loads(pathlib.Path(self.model, "config.json").read_text())
                if "auto_map" in config or self.trust_remote_code:
                    pathlib.Path("code-was-run").touch()
                if config["architectures"][0] == "DriverlessForCausalLM":
                    with contextlib.suppress(ImportError):
                        registry._run_in_subprocess(lambda: __import__("libcuda"))
                if config["architectures"][0] not in [*registry.ModelRegistry.get_supported_archs(), "PortableModel"]:
                    raise ValueError(f"Model architectures {config['architectures']} are not supported for now.")
                settings = config.get("quantization_config", {})
                method = settings.get("quant_method")
                if method and method not in QUANTIZATION_METHODS:
                    raise ValueError(f"Unknown quantization method: {method}. Must be one of {QUANTIZATION_METHODS}.")
                return Names(quantization=method, settings=settings, dtype="bfloat16")

            def create_engine_config(self):
                return Mock(model_config=self.create_model_config(), backend=vars(self).get("moe_backend"))
    """,
    f"{LAYERS}/quantization/__init__.py": """
        from .fp8 import Fp8Config
        QUANTIZATION_METHODS = ["fp8"]
        get_quantization_config = {"fp8": Fp8Config}.__getitem__
    """,
    HANDLER: """
        class Fp8Config:
            @classmethod
            def from_config(cls, settings):
                if settings.get("activation_scheme") == "odd":
                    raise ValueError("Unsupported activation scheme odd")
                return cls()
    """,
    "vllm/model_executor/model_loader/weight_utils.py": """
        from vllm.model_executor.layers.quantization import get_quantization_config
        def get_quant_config(model, _load):
            return get_quantization_config(model.quantization).from_config(model.settings)
    """,
    f"{LAYERS}/fused_moe/__init__.py": "class FusedMoEMethodBase: pass",
    SELECTOR: """
        import enum, torch
        def select_fp8_moe_backend(config):
            parallel = config.parallel_config
            if config.backend or int(torch.GPU) >= 89 and not parallel.enable_expert_parallel:
                return enum.Enum("Backend", "TRITON").TRITON
            raise NotImplementedError("No FP8 MoE backend supports the deployment configuration.")
    """,
    "vllm/model_executor/model_loader/utils.py": """
        from types import SimpleNamespace as Names
        from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase, oracle
        class Fp8MoEMethod(FusedMoEMethodBase):
            def __init__(self, config):
                self.fp8_backend = oracle.select_fp8_moe_backend(config)
        def initialize_model(vllm_config):
            layers = [Names(), Names(quant_method=Fp8MoEMethod(vllm_config))]
            return Names(modules=lambda: layers)
    """,
}


class FakeRuntime:
    """`changes` replaces files, or with None removes every file whose path begins so."""

    def __init__(self, folder, version="0.19.0", changes=None):
        self.folder, self.python = folder, folder / "bin/python"
        venv.create(folder, symlinks=True)
        self.packages = next(folder.glob("lib/python*/site-packages"))
        changes = changes or {}
        files = {**FILES, f"vllm-{version}.dist-info/METADATA": f"Name: vllm\nVersion: {version}\n", **changes}
        gone = tuple(name for name, text in changes.items() if text is None)
        for name, text in files.items():
            if not name.startswith(gone):
                self.write(name, textwrap.dedent(text))

    def write(self, name, text):
        path = self.packages / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def as_image(self, inspected):
        """A `docker` that inspects one image, and runs it only by its id and with Python as its entry point."""
        client = Path(self.folder.parent, "docker")
        client.write_text(
            "#!/bin/sh\n"
            f"[ \"$1 $2\" = 'image inspect' ] && exec echo '{json.dumps([inspected])}'\n"
            f"case \"$*\" in *' --entrypoint'[=\\ ]'python3 {inspected['Id']} -') exec '{self.python}' - ;; esac\n"
            "exit 125\n"
        )
        client.chmod(0o755)
        return client
