"""The Hub client behind proxies, slow links and refusals. Every server is a mock on loopback."""

import shutil

from harness import Case, codes
from mock_hub import MockHub

AT_ONCE = {"Retry-After": 0}


class HubCase(Case):
    def setUp(self):
        super().setUp()
        self.hub, self.folder = MockHub(self), self.model(shards=2)
        self.commit = self.hub.publish(self.folder)


class Replies(HubCase):
    def test_a_reply_that_drips_times_out_and_is_tried_once_more(self):
        self.hub.drips = lambda path: path.endswith("/config.json")
        self.fails("census", "org/tiny", env={"HF_HUB_DOWNLOAD_TIMEOUT": 1}, saying="the reply timed out")
        self.assertEqual(sum(self.hub.drips(path) for _, path, _ in self.hub.requests), 2)
        self.assertEqual(self.records(), [])

    def test_a_redirect_to_another_scheme_is_not_followed(self):
        moved = 302, {"Location": (self.folder / "config.json").as_uri()}, b""
        self.hub.intercept = lambda path: moved if path.endswith("/config.json") else None
        self.fails("census", "org/tiny", saying="neither http nor https")

    def test_a_header_counts_in_any_letter_case(self):
        self.hub.intercept = lambda path: (403, {"x-error-code-2": "No", "x-error-code": "GatedRepo"}, b"")
        self.fails("census", "org/tiny", saying="is gated")


class Proxies(HubCase):
    def test_the_variables_mean_what_they_do_to_the_hubs_own_client(self):
        proxy, host = self.hub.serve(self, "proxy"), self.hub.url.removeprefix("http://")
        self.hub.in_lfs = ()  # the proxy answers as the Hub, and not as its content network
        for env, proxied in (
            ({"http_proxy": proxy}, True),
            ({"HTTP_PROXY": proxy}, True),
            ({"Http_Proxy": proxy.removeprefix("http://")}, True),
            ({"ALL_PROXY": proxy}, True),
            ({"HTTPS_PROXY": proxy}, False),
            ({"HTTP_PROXY": proxy, "http_proxy": ""}, False),
            ({"ALL_PROXY": proxy, "all_proxy": ""}, False),
            ({"HTTP_PROXY": proxy, "REQUEST_METHOD": "GET"}, False),
            ({"HTTP_PROXY": proxy, "NO_PROXY": "localhost, 127.0.0.1"}, False),
            ({"HTTP_PROXY": proxy, "NO_PROXY": "localhost,*"}, False),
            ({"HTTP_PROXY": proxy, "NO_PROXY": host}, False),
            ({"HTTP_PROXY": proxy, "NO_PROXY": f"http://{host}"}, False),
            ({"HTTP_PROXY": proxy, "NO_PROXY": f"https://{host},127.0.0.1:1"}, True),
            ({"HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1", "no_proxy": ""}, True),
        ):
            with self.subTest(env):
                self.hub.requests.clear()
                self.json("census", "org/tiny", env=env)
                self.assertEqual(self.hub.requests[0][0], "proxy" if proxied else "hub")


class Cache(HubCase):
    def setUp(self):
        super().setUp()
        root = self.file(".cache/huggingface/hub/models--org--tiny/refs/main", self.commit).parents[1]
        self.snapshot = shutil.copytree(self.folder, root / "snapshots" / self.commit)

    def deny(self, reply, part=""):
        self.hub.intercept = lambda path: reply if part in path else None

    def test_a_whole_copy_stands_in_when_the_hub_says_no(self):
        for reply, part, saying in (
            ((401, {"X-Error-Code": "GatedRepo"}, b""), "/resolve/", "is gated"),
            ((401, {"X-Error-Code": "RepoNotFound"}, b""), "", "was not found"),
            ((403, {}, b"blocked"), "", "HTTP 403"),
            ((520, {}, b""), "", "HTTP 520"),
            ((503, AT_ONCE, b""), "/tree/", "HTTP 503"),
        ):
            with self.subTest(saying):
                self.deny(reply, part)
                (warning,) = self.check("org/tiny", "--on", "t4")["warnings"]
                self.assertEqual(warning["code"], "hub-not-consulted")
                self.assertRegex(warning["text"], f"the cached copy in {self.snapshot}.*{saying}")

    def test_what_was_recorded_of_that_commit_is_kept_only_while_the_copy_is_here(self):
        online = self.check("org/tiny", "--on", "t4")
        self.deny((401, {}, b""))
        row = self.check("org/tiny", "--on", "t4")
        self.assertEqual((row["subject"], codes(row["warnings"])), (online["subject"], ["hub-not-consulted"]))
        shutil.rmtree(self.snapshot)
        self.fails("check", "org/tiny", "--on", "t4", saying="was not found")

    def test_no_copy_stands_in_for_a_lost_revision_or_a_newer_commit(self):
        self.deny((404, {"X-Error-Code": "RevisionNotFound"}, b""))
        self.fails("check", "org/tiny", "--on", "t4", saying="no such revision")
        self.hub.publish(self.model("newer"))
        self.deny((401, {"X-Error-Code": "GatedRepo"}, b""), "/resolve/")
        self.fails("check", "org/tiny", "--on", "t4", saying="is gated")

    def test_a_partial_copy_is_named_and_refuses_nothing(self):
        next(self.snapshot.glob("*.safetensors")).unlink()
        for part in ("", "/resolve/"):
            self.deny((403, {}, b"blocked"), part)
            self.assertIn("HTTP 403", self.fails("check", "org/tiny", "--on", "t4", saying="is incomplete"))
