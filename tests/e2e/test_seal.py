"""A seal across a change of device number. test_admission.py has the other kinds of drift."""

import hashlib

from signing import SigningCase


class DeviceNumber(SigningCase):
    def sealed_as(self, **drift):
        """A folder with a seal whose stamps are the present ones plus `drift`, as if taken before a restart."""
        folder = self.model()
        shard = folder / "model.safetensors"
        now = shard.stat()
        stamps = {"size": now.st_size, "inode": now.st_ino, "device": now.st_dev}
        stamps |= {"mtime_ns": now.st_mtime_ns, "ctime_ns": now.st_ctime_ns}
        entry = {name: str(value + drift.get(name, 0)) for name, value in stamps.items()}
        entry |= {"name": shard.name, "sha256": hashlib.sha256(shard.read_bytes()).hexdigest()}
        layout = self.check(folder, "--on", "t4")["subject"]["checkpoint"]["layout"]
        fields = {"location": str(folder), "layout": layout, "shards": [entry]}
        bundle = self.bundle("shard-seal", "loadline", named=str(folder), **fields)
        self.trust("author")
        self.seal = self.json("import", bundle)["records"][0]["id"]
        return folder

    def test_a_new_device_number_alone_is_accepted_and_said(self):
        folder = self.sealed_as(device=1)
        checked = self.json("seal", folder, "--check")
        self.assertEqual((checked["id"], checked["hashed"], checked["device_changed"]), (self.seal, False, True))
        self.assertIn("Only the device number differs", self.run_program("seal", folder, "--check", exit=0).stdout)
        self.assertEqual(len(self.records("shard-seal")), 1)

    def test_sealing_other_content_says_that_it_is_other(self):
        folder = self.sealed_as()
        self.assertIsNone(self.json("seal", folder, "--full")["differs"])
        shard = folder / "model.safetensors"
        shard.write_bytes(shard.read_bytes()[:-1] + b"x")
        self.assertIn("model.safetensors differs", self.run_program("seal", folder, "--full", exit=0).stdout)

    def test_any_other_stamp_beside_it_hashes_again(self):
        for stamp in ("inode", "size", "mtime_ns", "ctime_ns"):
            self.env["LOADLINE_LEDGER"] = self.home / stamp
            checked = self.json("seal", self.sealed_as(device=1, **{stamp: 1}), "--check")
            self.assertEqual((checked["hashed"], checked["device_changed"]), (True, False), stamp)
