"""A probed host stands for a container only if its GPU is what the manifest gives that container."""

from harness import GIB
from test_admission import FILES, H100
from test_pod_resources import AWS, CARD, PRODUCT, TYPE, Launched, on_node

SLICE = H100 | {"mig": "on", "total_bytes": str(9728 * 2**20)}


class ProbedHosts(Launched):
    def probe(self, name, gpu):
        self.mint("device", "loadline-probe", name=name, gpus=[gpu | {"uuid": name}])

    def test_a_whole_card_does_not_stand_for_a_part_or_another_card(self):
        self.probe("whole", H100)
        self.assertEqual(self.gate(on_node(CARD), on="whole").returncode, 0)
        for labels, saying in (
            ({PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb"}, "the slice h100-80gb-mig-1g.10gb"),
            ({"nvidia.com/mig.config": "all-balanced"}, "the slice mig"),
            ({TYPE: "g6f.xlarge"}, "the slice g6f.xlarge"),
            ({AWS + "gpu-name": "a100"}, "a100-40gb or a100-80gb"),
        ):
            self.assert_red(on_node(labels), on="whole", saying=saying)

    def test_a_slice_stands_for_one_of_its_size(self):
        self.probe("small", SLICE)
        self.probe("large", SLICE | {"total_bytes": str(39 * GIB)})
        self.launch(
            runtime={"installed_files": FILES, "image_manifest": "b" * 64, "version": "0.19.0"}, devices=[SLICE]
        )
        sliced = on_node({PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb"})
        self.assertIn('"admitted"', self.gate(sliced, on="small").stdout)
        self.assert_red(sliced, on="large", saying="does not match this container")

    def test_a_host_with_the_card_of_the_labels_stands_for_it(self):
        self.probe("ours", H100 | {"name": "NVIDIA B300 SXM6 AC", "capability": "10.3", "total_bytes": str(268 * GIB)})
        self.assertEqual(self.gate(on_node({TYPE: "p6-b300.48xlarge"}), on="ours").returncode, 0)
