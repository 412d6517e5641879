"""One deployment: SGLang's own launcher up to its schedulers, and then each scheduler that may differ from the rest."""

import argparse
import contextlib
import functools
import importlib
import os
import pickle
import re
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

from . import gaps, host, pose, protocol, sglang_pose, sglang_rank
from .fault import Unimitated
from .patching import sglang
from .processes import flush, forked, receive, reported
from .protocol import Device, Request
from .rank import News, Place
from .run import Ended, Run
from .server import NEVER_RUN, refuse_arguments
from .sglang_rank import Launch, setting

READ_FORMATS = ("auto", "safetensors", "pt", "mistral", "dummy", "fastsafetensors", "runai_streamer", "instanttensor")
# These start other servers, or reach other hosts, before the model has loaded.
UNFOLLOWED = (
    "encoder_only",
    "use_ray",
    "elastic_ep_backend",
    "enable_trace",
    "remote_instance_weight_loader_start_seed_via_transfer_engine",
)
NAMES_FILES = re.compile(r"--(?!model-path)(config|[\w-]*(paths?|template|file|map|draft-model|expert-location))(=|$)")
NO_POOLS = "The KV cache, the attention backend and the HTTP server were not set up."


def prepare(device: Device) -> None:
    sglang_pose.become_device(device)


def places(launch: Launch) -> list[Place]:
    ends = sorted({0, launch.tp - 1}) if launch.spreads_experts else [0]
    return [Place(stage, rank, 0) for stage in range(launch.pp) for rank in ends]


class Start:
    def __init__(self, _command: None, request: Request, run: Run) -> None:
        self.request, self.run = request, run

    def rehearse(self) -> None:
        run, request = self.run, self.request
        fault = None
        run.begin("arguments")
        run.skip(f"{NEVER_RUN} {NO_POOLS}")
        if request["driver"]:
            run.skip("Whether the driver is new enough for this installation was not examined.")
        pose.set_device_count(request["devices_per_host"])
        if run.trial.bare_host:
            host.hide_compiler()
        try:
            launch = self.ask(self.launch)
            run.begin("load")
            for place in places(launch):
                self.take(place, self.ask(functools.partial(sglang_rank.serve, launch, place, run.trial.every_expert)))
        except Exception as error:
            fault = reported(error)
            if fault.is_refusal and (flag := next(filter(NAMES_FILES.match, request["arguments"]), None)):
                fault.error["doubt"] = f"It may come from what {flag} names, which the record does not identify."
        for gap in gaps.found:
            run.skip(f"The imitation fell short: {gap}.")
        run.conclude(fault)

    def ask(self, job: Any) -> Any:
        """Each of SGLang's processes starts with no state of the others'."""
        with forked(job) as pipe:
            while isinstance(message := receive(pipe), News | str):
                if isinstance(message, str):
                    self.run.lacks_inputs = True
                    self.run.skip(message)
                    continue
                self.run.skipped_experts |= message.skipped_experts
                self.run.modules += message.modules
                if message.step:
                    self.run.begin(message.step)
            return message

    def take(self, place: Place, answer: sglang_rank.Answer) -> None:
        loaded, reply = answer.loaded, self.run.reply
        for gap in loaded.gaps:
            gaps.note(gap)
        if answer.lacks_draft:
            self.run.skip("The draft model was not loaded, so its weights are not counted.")
        exact = not loaded.unprocessed and not answer.lacks_draft
        reply["resolved"] = reply["resolved"] or answer.resolved
        reply["ranks"].append(
            protocol.Rank(
                stage=place.stage,
                tp_rank=place.tp_rank,
                dp_rank=0,
                weights_bytes=loaded.size.allocated,
                tensor_bytes=loaded.size.tensors,
                exact=exact,
            )
        )
        self.run.details.loaded.append(loaded)

    def launch(self, pipe: Connection) -> None:
        """The launcher has checked its arguments once it chooses its ports."""
        module, words, known = sglang("server_args"), self.request["arguments"], set(sys.modules)
        parse = argparse.ArgumentParser.parse_args

        def parsed(*args: Any, **kwargs: Any) -> Any:
            given = parse(*args, **kwargs)
            if hasattr(given, "model_path"):
                pipe.send(News(step="config"))
                self.look_at(given)
            return given

        def choose_ports(arguments: Any, *_: object, **__: object) -> NoReturn:
            flush()
            pipe.send(News(modules=tuple(name for name in list(sys.modules) if name not in known)))
            pipe.send(self.launch_of(arguments))
            raise Ended(None)

        if any(word.startswith("--model-type") for word in words):
            raise Unimitated("--model-type is read by `sglang serve` alone; rehearse without it")
        if not words[0].startswith("-"):
            if not hasattr(importlib.import_module("sglang.cli.serve"), "_normalize_positional_model_path"):
                raise Unimitated("this release takes its model as --model-path MODEL")
            words = ["--model-path", *words]
        sglang_pose.leave_host_alone()
        with contextlib.suppress(ModuleNotFoundError):  # they may add flags
            sglang("plugins").load_plugins()
        module.PortArgs.init_new = choose_ports
        with (
            mock.patch.object(argparse.ArgumentParser, "error", refuse_arguments),
            mock.patch.object(argparse.ArgumentParser, "parse_args", parsed),
        ):
            arguments = module.prepare_server_args(words)
        try:
            sglang("entrypoints.http_server").launch_server(arguments)
        except Ended:
            return
        raise Unimitated("this release starts its server in a way that the rehearsal does not follow")

    def look_at(self, given: Any) -> None:
        folder = given.model_path
        if Path(folder, "model_index.json").exists():
            raise Unimitated("a diffusion model cannot be rehearsed")
        if given.load_format not in READ_FORMATS:
            raise Unimitated(f"--load-format {given.load_format} cannot be rehearsed without reading the weights")
        for name in UNFOLLOWED:
            if getattr(given, name, None):
                raise Unimitated(f"--{name.replace('_', '-')} cannot be rehearsed")
        if getattr(given, "disaggregation_mode", "null") != "null" or getattr(given, "language_only", False):
            raise Unimitated("a disaggregated server cannot be rehearsed")

    def launch_of(self, arguments: Any) -> Launch:
        tp, pp, dp = (setting(arguments, f"{name}_size") for name in ("tp", "pp", "dp"))
        groups = setting(arguments, "attn_dp_size")
        if groups is None:
            groups, dp = (dp, 1) if setting(arguments, "enable_dp_attention") else (1, dp)
        spreads = setting(arguments, "ep_size", 1) > 1
        return Launch(pickle.dumps(arguments), dict(os.environ), tp, pp, dp, groups, spreads)
