"""Valid values of settings that change nothing about a launch, written apart from rules/data/inert.laws."""

# Every release from 0.10.0 has these.
FLAGS = [
    ("--root-path", "/llm"),
    ("--api-key", "opensesame"),
    ("--served-model-name", "chat", "assistant"),
    ("--allow-credentials",),
    ("--allowed-origins", '["https://example.invalid"]'),
    ("--allowed-methods", '["GET", "POST"]'),
    ("--allowed-headers", '["*"]'),
    ("--uvicorn-log-level", "warning"),
    ("--disable-uvicorn-access-log",),
    ("--max-log-len", "100"),
    ("--no-use-tqdm-on-load",),
    ("--show-hidden-metrics-for-version", "0.25"),
    ("--disable-fastapi-docs",),
    ("--enable-request-id-headers",),
    ("--enable-server-load-tracking",),
    ("--enable-tokenizer-info-endpoint",),
    ("--enable-force-include-usage",),
    ("--enable-prompt-tokens-details",),
    ("--return-tokens-as-token-ids",),
    ("--response-role", "model"),
    ("--chat-template-content-format", "string"),
    ("--generation-config", "vllm"),
    ("--override-generation-config", '{"temperature": 0.5}'),
    ("--seed", "4294967295"),
]
# With the first release that has each.
LATER_FLAGS = {
    ("--enable-log-requests",): "0.10.1",
    ("--exclude-tools-when-tool-choice-none",): "0.10.1",
    ("--h11-max-header-count", "512"): "0.10.2",
    ("--h11-max-incomplete-event-size", "65536"): "0.10.2",
    ("--log-error-stack",): "0.10.2",
    ("--allowed-media-domains", "example.invalid"): "0.11.0",
    ("--trust-request-chat-template",): "0.11.0",
    ("--aggregate-engine-logging",): "0.11.1",
    ("--stream-interval", "4"): "0.11.1",
    ("--master-port", "29777"): "0.11.1",
    ("--kv-cache-metrics",): "0.12.0",
    ("--kv-cache-metrics-sample", "0.5"): "0.12.0",
    ("--cudagraph-metrics",): "0.13.0",
    ("--default-chat-template-kwargs", '{"enable_thinking": false}'): "0.14.0",
    ("--no-enable-log-deltas",): "0.14.0",
    ("--enable-logging-iteration-details",): "0.14.0",
    ("--enable-mfu-metrics",): "0.14.0",
    ("--enable-offline-docs",): "0.14.0",
    ("--disable-access-log-for-endpoints", "/health"): "0.16.0",
    ("--shutdown-timeout", "1"): "0.18.0",
    ("--fingerprint-mode", "hash"): "0.21.0",
    ("--enable-per-request-metrics",): "0.25.0",
    ("--sse-keep-alive-interval", "15"): "0.29.0",
    ("--log-level", "WARNING"): "0.31.0",
}
VARIABLES = {
    "VLLM_LOGGING_LEVEL": "DEBUG",
    "VLLM_LOGGING_COLOR": "0",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOG_STATS_INTERVAL": "2.5",
    "VLLM_LOG_MODEL_INSPECTION": "1",
    "VLLM_DISABLE_LOG_LOGO": "1",
    "VLLM_DO_NOT_TRACK": "1",
    "VLLM_USAGE_SOURCE": "production-docker-image",
    "VLLM_SERVER_DEV_MODE": "1",
    "VLLM_HTTP_TIMEOUT_KEEP_ALIVE": "60",
    "VLLM_ENGINE_READY_TIMEOUT_S": "1800",
    "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS": "600",
    "VLLM_VERSION": "v0.26.0",
    "VLLM_ENABLE_CUDA_COMPATIBILITY": "0",
    "VLLM_CUDA_COMPATIBILITY_PATH": "/usr/local/cuda/compat",
    "VLLM_CHAT_SERVICE_HOST": "127.0.0.1",
    "VLLM_CHAT_SERVICE_PORT": "8000",
    "VLLM_CHAT_PORT": "tcp://127.0.0.1:8000",
    "VLLM_CHAT_PORT_8000_TCP_PROTO": "tcp",
    "NCCL_DEBUG": "WARN",
}


def numbers(release):
    return tuple(map(int, release.partition("+")[0].split(".")[:3]))


def flags_of(release):
    return FLAGS + [flag for flag, first in LATER_FLAGS.items() if numbers(first) <= numbers(release)]
