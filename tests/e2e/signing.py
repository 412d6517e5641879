"""Records signed by another implementation than ours: the openssl program."""

import base64
import json
import shutil
import subprocess
import unittest

from harness import Case

IMAGE = "a" * 64
needs_openssl = unittest.skipUnless(shutil.which("openssl"), "skipped: no openssl program")


def message_of(payload):
    return b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)


@needs_openssl
class SigningCase(Case):
    def openssl(self, *words):
        return subprocess.run(["openssl", *words], cwd=self.home, check=True, capture_output=True).stdout

    def bundle(self, kind, producer, /, key="other.key", subject=IMAGE, named="x", **predicate):
        if not (self.home / key).exists():
            self.openssl("genpkey", "-algorithm", "ed25519", "-out", key)
        self.public = base64.b64encode(self.openssl("pkey", "-in", key, "-pubout", "-outform", "DER")).decode()
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": named, "digest": {"sha256": subject}}],
            "predicateType": f"urn:loadline:{kind}:v1",
            "predicate": {"producer": {"name": producer}, "observed_at": "2026-01-01T00:00:00Z"} | predicate,
        }
        payload = json.dumps(statement, sort_keys=True, separators=(",", ":")).encode()
        (self.home / "message").write_bytes(message_of(payload))
        signature = base64.b64encode(
            self.openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", "message")
        ).decode()
        envelope = {
            "payloadType": "application/vnd.in-toto+json",
            "payload": base64.b64encode(payload).decode(),
            "signatures": [{"sig": signature}],
        }
        return self.file("in.intoto.jsonl", f"{json.dumps(envelope)}\n{json.dumps({'public_key': self.public})}\n")

    def trust(self, *roles):
        self.file("loadline.yaml", {"keys": [{"name": "other", "roles": roles, "public_key": self.public}]})
