"""One deployment: the real `vllm serve`, from its parser to the moment at which it would listen."""

import argparse
import asyncio
import contextlib
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

from . import gaps, host, pose, survey
from .core import Client
from .fault import ArgumentsRefused, Fault, Unimitated
from .patching import replace_everywhere, returning, vllm
from .processes import reported
from .protocol import Device, Request
from .run import Ended, Run

TOKENIZER_FILES = ("tokenizer.json", "tokenizer*.model*", "vocab.*", "tekken.json", "*.tiktoken", "*.model", "*.spm")
PROCESSOR_FILES = ("*processor_config.json", "tekken.json")
UNREAD_FORMATS = ("tensorizer", "npcache", "sharded_state", "runai_streamer_sharded")
NEVER_RUN = "The model was not run, so compilation, CUDA graphs, kernel launches and their memory were not examined."


def refuse_arguments(_parser: object, message: str) -> NoReturn:
    raise ArgumentsRefused(message)


def has_any(folder: str, patterns: tuple[str, ...]) -> bool:
    return any(any(Path(folder).glob(pattern)) for pattern in patterns)


class Command:
    """`vllm serve` with its parser, which is slow to build."""

    def __init__(self) -> None:
        self.module = vllm("entrypoints.cli.serve")
        self.serve = self.module.cmd_init()[0]
        self.parser = self.module.FlexibleArgumentParser(prog="vllm")
        self.serve.subparser_init(self.parser.add_subparsers(dest="subparser"))


def prepare(device: Device) -> Command:
    pose.become_device(device)
    host.pose_downloads()
    command = Command()
    vllm("v1.engine.core")
    vllm("v1.worker.gpu_worker")
    return command


class Start:
    def __init__(self, command: Command, request: Request, run: Run) -> None:
        self.command, self.request, self.run = command, request, run
        self.forks = contextlib.ExitStack()

    def rehearse(self) -> None:
        fault: Fault | None
        with self.forks:
            try:
                self.serve()
                raise Unimitated("this release starts its server in a way that the rehearsal does not follow")
            except Ended as ended:
                fault = ended.fault
            except BaseException as error:
                fault = reported(error)
        for gap in gaps.found:
            self.run.skip(f"The imitation fell short: {gap}.")
        self.run.conclude(fault)

    def serve(self) -> None:
        run, request = self.run, self.request
        run.begin("arguments")
        run.skip(NEVER_RUN)
        if request["driver"]:
            run.skip("Whether the driver is new enough for this installation was not examined.")
        if request["hosts"] > 1:
            run.skip("The GPUs were imitated as if on one host, so the flags that join hosts were not examined.")
        pose.set_device_count(request["hosts"] * request["devices_per_host"])
        if run.trial.bare_host:
            host.become_bare()
        words = ["serve", *request["arguments"]]
        with (
            mock.patch.object(argparse.ArgumentParser, "error", refuse_arguments),
            mock.patch("sys.argv", ["vllm", *words]),
        ):
            args = self.command.parser.parse_args(words)
        self.command.serve.validate(args)
        if getattr(args, "grpc", False):
            args.grpc = False
            run.skip("The HTTP server was rehearsed in place of the gRPC server.")
        self.replace_surroundings()
        self.command.serve.cmd(args)

    def replace_surroundings(self) -> None:
        """Nothing listens, and one API server in this process stands for any number."""
        module, arguments = self.command.module, vllm("engine.arg_utils").EngineArgs
        create = arguments.create_engine_config
        arguments.create_engine_config = lambda given, *args, **kwargs: self.configure(create, given, *args, **kwargs)
        client = vllm("v1.engine.core_client").EngineCoreClient
        client.make_async_mp_client = lambda vllm_config, *_, **__: Client(self.run, vllm_config, self.forks)

        def run_one_server(args: Any) -> None:
            args.api_server_count = None
            asyncio.run(module.run_server(args))

        def listen(*_: object, **__: object) -> NoReturn:
            self.run.end(None)

        replace_everywhere(
            "vllm.entrypoints",
            create_server_socket=returning(mock.MagicMock()),
            create_server_unix_socket=returning(mock.MagicMock()),
            decorate_logs=returning(None),
            serve_http=listen,
            **dict.fromkeys(("run_headless", "run_multi_api_server", "run_dp_supervisor"), run_one_server),
        )

    def configure(self, create: Any, given: Any, *args: Any, **kwargs: Any) -> Any:
        run = self.run
        run.begin("config")
        if given.load_format in UNREAD_FORMATS:
            raise Unimitated(f"--load-format {given.load_format} cannot be rehearsed without reading the weights")
        if given.otlp_traces_endpoint:  # nothing is sent, and detailed traces are refused without an endpoint
            given.otlp_traces_endpoint = given.collect_detailed_traces = None
        if not given.skip_tokenizer_init and not has_any(given.tokenizer or given.model, TOKENIZER_FILES):
            given.skip_tokenizer_init = self.run.lacks_inputs = True
            given.reasoning_parser = ""  # its name has been checked, and it would now read the vocabulary
            vars(getattr(given, "structured_outputs_config", given)).update(reasoning_parser="")
            run.skip("The folder has no tokenizer files, so the tokenizer and what needs it were not examined.")
        if self.run.lacks_inputs or not has_any(given.model, PROCESSOR_FILES):
            self.take_text_only()
        config = create(given, *args, **kwargs)
        if not getattr(vllm("envs"), "VLLM_USE_V1", True):
            raise Unimitated("vLLM falls back to its V0 engine, which the rehearsal does not follow")
        run.reply["resolved"] = survey.resolved(config)
        cache = config.cache_config
        run.cache_is_fixed = bool(getattr(cache, "kv_cache_memory_bytes", None) or cache.num_gpu_blocks_override)
        run.begin("tokenizer")
        return config

    def take_text_only(self) -> None:
        """The towers are still built, since that depends on the flags alone."""

        def supports(model_config: Any) -> bool:
            if model_config.is_multimodal_model:
                self.run.lacks_inputs = True
                self.run.skip("The folder has no processor files, so images, audio and video were not examined.")
            return False

        registry = type(vllm("multimodal").MULTIMODAL_REGISTRY)
        registry.supports_multimodal_inputs, registry.create_processor = staticmethod(supports), returning(None)
        vllm("config").ModelConfig._supports_multimodal_inputs = supports
