"""A ledger with a history, for the commands that explain one."""

import datetime
import hashlib
import time

from harness import codes
from signing import IMAGE
from test_admission import FILES, LaunchCase

TAG, REBUILT = "serve:1", "b" * 64
# Markup of each kind, a terminal's escapes in both widths, a bidi override, and a line that poses as a command.
HOSTILE = "<img src=x onerror=alert(1)>\"'&|`[a](//x) @team \x1b[2J\x9b31m\u202egnp\n$ echo {{title}}"
CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def moment():
    """Strictly after what has happened, and before what will."""
    time.sleep(0.003)
    now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
    time.sleep(0.003)
    return now


class ReviewCase(LaunchCase):
    def subject(self, *flags, on="h100"):
        return [str(self.folder), "--on", on, "--runtime", TAG, *flags]

    def build(self, image=IMAGE):
        """Makes the tag mean this image."""
        runtime = {"name": TAG, "image_config": f"sha256:{image}", "version": "0.19.0"}
        self.json("add", "facts", self.file("facts.yaml", {"runtimes": [runtime]}))

    def serve(self, outcome="served", result=None, **changes):
        runtime = {"image_config": IMAGE, "installed_files": FILES, "version": "0.19.0"}
        return self.launch(outcome, result, runtime=runtime, **changes)

    def policy(self, *roles, **more):
        self.file("loadline.yaml", {"keys": [{"name": "other", "roles": roles, "public_key": self.public}]} | more)

    def waive(self, row, by, expires):
        """Waives engine-serves for a row of the folder on one H100, with no flags."""
        checkpoint = row["subject"]["checkpoint"]
        lines = [checkpoint["name"], "", checkpoint["layout"], checkpoint["content"], f"vllm {IMAGE}"]
        subject = hashlib.sha256("\n".join([*lines, "1 1 h100-80gb", "tp 1", ""]).encode()).hexdigest()
        self.assertEqual(codes(row["obligations"]), ["engine-serves"])
        fields = {"obligation": "engine-serves", "by": by, "reason": "no card is free", "expires": expires}
        path = self.bundle("waiver", "loadline", subject=subject, named=checkpoint["name"], **fields)
        self.trust("probe", "maintainer")
        return self.json("import", path)["records"][0]["id"]
