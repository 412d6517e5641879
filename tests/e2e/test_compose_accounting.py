"""Compose services are accounted for, and held to their image, as pods are."""

from test_changes import IMAGE, Measured


class Services(Measured):
    def gate(self, exit, others=None, **more):
        llm = {"image": IMAGE, "gpus": [{"count": 1}], "volumes": ["./model:/m"], "command": "/m"} | more
        path = self.file("compose.yaml", {"services": {"llm": llm} | (others or {})})
        done = self.run_program("check", "--file", path, "--on", "h100", exit=exit)
        return " ".join((done.stdout + done.stderr).split())

    def test_a_hook_or_another_services_mounts_may_change_the_image(self):
        self.gate(0, post_start=[{"command": "chown -R 1 /data"}])
        for command in ("pip install x", ["sh", "-c", "pip install x"]):
            self.assertIn("post-start hook changes the image's code", self.gate(1, post_start=[{"command": command}]))
        self.assertIn("volumes_from", self.gate(10, volumes_from=["other"]))

    def test_no_service_hides_another_or_passes_unread(self):
        for service, saying in (
            ({"extends": "absent"}, "which is no service"),
            ({"image": "corp/rocm", "devices": ["/dev/kfd:/dev/kfd"]}, "asks for a GPU"),
            ({"provider": {"type": "model"}}, "Docker Model Runner"),
        ):
            self.assertRegex(self.gate(11, {"other": service}), f"^ADMITTED.*other.*{saying}")
            self.gate(0, {"other": service | {"labels": {"loadline/skip": "true"}}})
