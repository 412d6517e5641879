"""The Hub client, against a mock on loopback."""

import os
import pty
import re
import struct
import subprocess

from harness import BIN, Case, codes
from mock_hub import WEIGHTS, MockHub

SHARD = "model-00002-of-00003.safetensors"
AT_ONCE = {"Retry-After": 0}


class Hub(Case):
    def setUp(self):
        super().setUp()
        self.hub, self.folder = MockHub(self), self.model(shards=3)
        self.commit = self.hub.publish(self.folder)

    def assert_census_is_whole(self, model="org/tiny"):
        remote, local = self.json("census", model), self.json("census", self.folder)
        self.assertEqual((remote["layout"], remote["revision"]), (local["layout"], self.commit))
        self.assertTrue(remote["content"] and not local["content"])

    def once(self, part, *replies):
        replies = list(replies)
        self.hub.intercept = lambda path: replies.pop(0) if part in path and replies else None
        return replies

    def tokens(self, role):
        return {headers.get("Authorization") for where, _, headers in self.hub.requests if where == role}

    def test_a_census_reads_headers_and_no_weights(self):
        self.assert_census_is_whole()
        ranges = [(path, headers["Range"]) for role, path, headers in self.hub.requests if role == "cdn"]
        self.assertEqual(len(ranges), 6)
        for path, wanted in ranges:
            length = struct.unpack("<Q", (self.folder / path.split("/")[2].split("?")[0]).read_bytes()[:8])[0]
            self.assertLess(int(wanted.split("-")[1]), 8 + length)

    def test_a_200_in_reply_to_a_range_still_gives_the_right_bytes(self):
        self.hub.honours_ranges = False
        self.assert_census_is_whole()

    def test_a_renamed_repository_and_a_web_address_are_followed(self):
        self.assert_census_is_whole("org/renamed")
        self.assert_census_is_whole("https://huggingface.co/org/tiny/tree/main")

    def test_the_token_goes_to_the_hub_alone_and_is_never_stored(self):
        self.run_program("census", "org/renamed", env={"HF_TOKEN": " hf_sesame\n"}, exit=0)
        self.assertEqual((self.tokens("hub"), self.tokens("cdn")), ({"Bearer hf_sesame"}, {None}))
        self.assertNotIn(b"sesame", (self.home / "ledger/ledger.sqlite").read_bytes())

    def test_the_token_is_found_where_the_hubs_own_client_finds_it(self):
        self.file(".cache/huggingface/token", "saved\r\n")
        for env, token in (
            ({}, "Bearer saved"),
            ({"HF_HOME": self.file("elsewhere/token", "moved").parent}, "Bearer moved"),
            ({"HF_TOKEN_PATH": "~/elsewhere/token"}, "Bearer moved"),
            ({"HUGGING_FACE_HUB_TOKEN": "old"}, "Bearer old"),
            ({"HF_TOKEN": "new", "HUGGING_FACE_HUB_TOKEN": "old"}, "Bearer new"),
            ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "yes"}, None),
        ):
            self.hub.requests.clear()
            self.run_program("census", "org/tiny", env=env, exit=0)
            self.assertEqual(self.tokens("hub"), {token})

    def test_busy_and_broken_replies_are_tried_again(self):
        left = self.once(
            SHARD,
            (429, {"RateLimit": '"resolvers";r=0;t=0'}, b""),
            (503, AT_ONCE, b""),
            (206, {"Content-Length": 8}, b"cut"),
        )
        done = self.run_program("census", "org/tiny", exit=0)
        self.assertIn("HTTP 429, too many requests; trying again in 1 s", done.stderr)
        self.assertEqual(left, [])
        self.assert_census_is_whole()

    def test_a_failed_download_is_an_error_and_stores_nothing(self):
        for reply, saying in (
            ((500, AT_ONCE, b""), "HTTP 500"),
            ((404, {"X-Error-Code": "EntryNotFound"}, b""), "HTTP 404"),
            ((206, {"Content-Range": "bytes 8-15/99"}, bytes(8)), "another range"),
            ((206, {"Content-Range": "bytes 0-7/99"}, bytes(8)), "but serves 99"),
            ((200, {}, b"<html>Blocked by your proxy</html>"), "but serves 34"),
            ((302, {"Location": SHARD}, b""), "redirects"),
        ):
            self.hub.intercept = lambda path, reply=reply: (
                reply if SHARD in path and ("signature" in path or reply[0] == 302) else None
            )
            self.assertNotIn("secret", self.fails("check", "org/tiny", "--on", "t4", saying=saying))
            self.assertEqual(self.records(), [])

    def test_a_stale_small_file_is_an_error_and_stores_nothing(self):
        self.file(self.folder / "params.json", '{"dim": 64}')
        self.file(self.folder / "hf_quant_config.json", '{"version": 6}')
        for name in ("config.json", "model.safetensors.index.json", "params.json", "hf_quant_config.json"):
            true = (self.folder / name).read_bytes()
            stale = true.replace(b"6", b"7").replace(b"00002-of", b"00001-of")
            self.assertNotEqual(stale, true)
            for self.hub.in_lfs in (WEIGHTS, (*WEIGHTS, name)):
                with self.subTest(name=name, in_lfs=self.hub.in_lfs):
                    self.once("/" + name, (200, {}, stale))
                    self.fails("census", "org/tiny", saying=f"the {name} that came for org/tiny is not the file")
                    self.assertEqual(self.records(), [])
        self.assert_census_is_whole()

    def test_a_masked_lfs_oid_is_not_taken_for_a_mismatch(self):
        self.hub.in_lfs, page = (*WEIGHTS, ".index.json"), self.hub.page

        def masked(*where):
            status, headers, body = page(*where)
            return status, headers, re.sub(rb"[0-9a-f]{64}", b"*" * 64, body)

        self.hub.page = masked
        self.assertEqual(self.json("census", "org/tiny")["layout"], self.json("census", self.folder)["layout"])

    def test_refusals_are_explained(self):
        self.fails("check", "org/absent", "--on", "t4", saying="was not found on the Hub")
        self.fails("check", "org/tiny@v9", "--on", "t4", saying="no such revision")
        self.hub.intercept = lambda path: (401, {"X-Error-Code": "GatedRepo"}, b"") if "/resolve/" in path else None
        self.fails(
            "census",
            "org/tiny",
            saying="is gated: ask for access at https://huggingface.co/org/tiny, then set HF_TOKEN",
        )
        self.fails("census", "org/tiny", saying="the account that your token belongs to", env={"HF_TOKEN": "x"})
        self.hub.intercept = lambda path: (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, b"")
        self.fails("census", "org/tiny", saying="rejected your token")

    def test_a_spent_allowance_and_a_narrow_token_are_explained(self):
        self.hub.intercept = lambda path: (429, {"X-Error-Code": "EgressLimitReached"}, b"")
        self.fails("census", "org/tiny", saying="download limit is reached")
        self.hub.intercept = lambda path: (403, {"X-Error-Message": "Enable access to gated repositories"}, b"")
        self.fails("census", "org/tiny", saying="repositories; see that your token may read", env={"HF_TOKEN": "x"})

    def test_a_mirror_may_have_api_in_its_own_path(self):
        prefix, answer = "/store/api/remote", self.hub.answer

        def below_prefix(role, target, headers):
            status, sent, body = answer(role, target.removeprefix(prefix), headers)
            return status, {name: str(value).replace("/api/", f"{prefix}/api/") for name, value in sent.items()}, body

        self.hub.answer, self.env["HF_ENDPOINT"] = below_prefix, self.hub.url + prefix
        self.assert_census_is_whole()

    def test_a_checkpoint_seen_before_works_offline(self):
        online = self.check("org/tiny", "--on", "t4")
        self.hub.requests.clear()
        self.assertEqual(self.check(f"org/tiny@{self.commit[:7]}", "--on", "t4"), online)
        offline = self.check("org/tiny", "--on", "t4", env={"HF_HUB_OFFLINE": "true"})
        self.assertEqual(self.hub.requests, [])
        self.hub.intercept = lambda path: (502, AT_ONCE, b"")
        for row in (offline, self.check("org/tiny", "--on", "t4")):
            self.assertEqual((row["subject"], codes(row["warnings"])), (online["subject"], ["hub-not-consulted"]))

    def test_a_transcription_does_not_stand_in_for_a_hub_that_answers(self):
        facts = {"checkpoints": [{"name": "org/tiny", "revision": self.commit, "safetensors_bytes": 1}]}
        self.json("add", "facts", self.file("facts.json", facts))
        ask = f"org/tiny@{self.commit}", "--on", "3xt4"
        self.assertEqual(codes(self.check(*ask, env={"HF_HUB_OFFLINE": 1})["warnings"]), ["hub-not-consulted"])
        self.assertEqual(self.check(*ask)["standing"], "refused-structurally")

    def test_the_basis_does_not_change_by_asking(self):
        ask = "check", "org/tiny", "--on", "t4", "--at", "2099-01-01"
        self.assertEqual(self.json(*ask, exit=10), self.json(*ask, exit=10))

    def test_an_unchanged_commit_is_not_read_again(self):
        self.json("census", "org/tiny")
        before = self.records()
        self.hub.requests.clear()
        self.json("census", "org/tiny")
        self.assertEqual((len(self.hub.requests), self.records()), (1, before))

    def test_a_floor_from_another_revision_refuses_nothing(self):
        self.hub.publish(self.model("large", layers=12, vocabulary=4096), "refs/pr/1")
        flags = "--on", "t4", "--runtime", "vllm@0.19.0", "--gpu-memory-utilization", "0.0008", "--max-model-len", "64"
        self.assertEqual(
            codes(self.check("org/tiny", "--revision", "refs/pr/1", *flags)["causes"]), ["weights-exceed-capacity"]
        )
        self.assertEqual(self.check("org/tiny", *flags)["causes"], [])
        self.assertEqual(self.check("org/tiny@refs/pr/1", "--cpu-offload-gb", "1", *flags)["causes"], [])

    def test_a_branch_means_its_latest_commit_offline(self):
        for name, layers in (("a", 1), ("b", 2), ("a", 1)):
            commit = self.hub.publish(self.model(name, layers=layers))
            self.assertEqual(self.json("census", "org/tiny")["revision"], commit)
            self.assertEqual(self.json("census", "org/tiny", env={"HF_HUB_OFFLINE": 1})["revision"], commit)

    def test_damage_on_the_hub_is_named(self):
        (self.folder / SHARD).unlink()
        self.assertEqual(self.check("org/tiny", "--on", "t4")["causes"][0]["text"], f"{SHARD} is missing.")

    def test_progress_shows_on_a_terminal_alone(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, terminal)
        env = {name: value for name, value in self.env.items() if value}
        subprocess.run(
            [BIN / "loadline", "census", "org/tiny"], env=env, stdout=subprocess.DEVNULL, stderr=terminal, check=True
        )
        os.set_blocking(reader, False)
        self.assertIn(b"3 of 3", os.read(reader, 4096))
        self.assertEqual(self.run_program("census", self.folder).stderr, "")
