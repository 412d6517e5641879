"""The two messages of `PYTHON -m rehearsal REQUEST.json REPLY.json`. Importing this needs no vLLM.

The caller bounds wall time and resident memory, and kills the process group. Address space must not be limited:
weights are mapped at full size and never touched. The caller ships no library: the stand-in for libcuda is written at
run time, in a temporary folder under TMPDIR. The engine's variables are in the environment, and its output is on stdout
and stderr.

REPLY.json is replaced whole (by rename) as each step begins, with the outcome `inconclusive` and no error, so a run
that is killed still tells its step. The exit status is 0 once the last reply is written, whatever its outcome, and 2
for a request that cannot be read.
"""

from typing import Literal, TypedDict

Outcome = Literal["passed", "rejected", "inconclusive"]
# In order, but for the adapters of --lora-modules: they load (`lora`) as the server starts. A pass ends at `done`.
Step = Literal[
    "import", "arguments", "config", "tokenizer", "load", "lora", "draft", "cache", "attention", "server", "done"
]


class DeviceFacts(TypedDict):
    name: str  # as nvidia-smi prints it
    capability: int  # 90 for 9.0
    total_bytes: int
    unified: bool  # it shares the host's memory


class Device(DeviceFacts, total=False):
    multiprocessors: int | None


class Deployment(TypedDict):
    arguments: list[str]  # the words after `vllm serve` or `sglang.launch_server`; the model is a local folder
    device: Device
    hosts: int
    devices_per_host: int
    driver: str | None  # as in "580.65.06"


class Request(Deployment, total=False):
    engine: str  # its package: "vllm", which is the default, or "sglang"


class Error(TypedDict):
    type: str  # the exception's class
    text: str  # on one line
    where: str  # as in "vllm/config/model.py:123", or empty
    doubt: str | None  # a sentence on why a real GPU might not raise it; null where the outcome is `rejected`


class Rank(TypedDict):
    """Only ranks that may differ are listed: each stage's first and, where experts are spread, its last."""

    stage: int
    tp_rank: int
    dp_rank: int
    weights_bytes: int  # vLLM's "Model loading took", which includes LoRA slots and a draft
    tensor_bytes: int  # the same without the allocator's rounding
    exact: bool  # false where repacking for a kernel could not be imitated


class StageCache(TypedDict):
    """Of one GPU. The need never falls as the context grows, and is close to linear between two points of `needs`."""

    bytes_per_token: int  # what one more token costs once every sliding window is full
    context_bytes: int  # what vLLM's capacity check asks for one request of the full context
    needs: list[list[int]]  # ascending pairs of a context and that figure for it, from 1 to the full context


class Cache(StageCache):
    """The inherited figures are those of the stage that needs most."""

    block_size: int
    stages: list[StageCache]


class Resolved(TypedDict):
    architecture: str
    context: int
    context_limit: int | None  # the model's own
    batched_tokens: int
    sequences: int
    dtype: str  # as in "bfloat16"
    element_bytes: int
    quantization: str | None
    kv_dtype: str  # as --kv-cache-dtype spells it
    utilization: float
    kv_cache_bytes: int | None  # --kv-cache-memory-bytes
    eager: bool
    tp: int
    pp: int
    dp: int
    runner: str  # "generate" or "pooling"
    attention_backends: list[str]  # empty until the model is built, like the next
    expert_backends: list[str]


class Widths(TypedDict):
    """As ll_widths: of the whole model, before any split. What it lacks is 0."""

    hidden: int
    vocabulary: int
    width: int
    active_experts: int
    expert_hidden: int
    expert_width: int
    latent_row: int
    vision_hidden: int
    vision_width: int
    token_patches: int
    image_tokens: int
    indexer: bool
    recurrent: bool
    stage_layers: list[int]


class Reply(TypedDict):
    """Every key is always present. What a run had found before it stopped is kept."""

    outcome: Outcome
    version: str | None  # the engine's, or null where it is not installed
    step: Step
    error: Error | None
    ranks: list[Rank]
    cache: Cache | None  # also null for a model that keeps none, and for SGLang
    resolved: Resolved | None
    widths: Widths | None  # null for SGLang
    unexamined: list[str]  # sentences on what was skipped; the first always says that the model was not run


def first_reply(version: str | None) -> Reply:
    return Reply(
        outcome="inconclusive",
        version=version,
        step="import",
        error=None,
        ranks=[],
        cache=None,
        resolved=None,
        widths=None,
        unexamined=[],
    )
