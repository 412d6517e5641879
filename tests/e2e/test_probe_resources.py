"""`loadline-probe resources`, and the table, pins and ratchet that `loadline` makes of its scans."""

import subprocess

from probing import NVCC, OUT_OF_MEMORY, SAMPLE, FakeDriverCase, built, needs_kernels

PTX = ("-ptx", "-arch=sm_90")
PIN = ("pin", "k.ptx", "--for", "12.1", "--from", "9.0", "--reason", "no such GPU yet", "--expires", "2999-01-01")


def by_name(scan):
    return {entry["name"]: entry for entry in scan["entries"]}


class ScanCase(FakeDriverCase):
    def scan(self, *words, flags=PTX, env=None):
        return self.probe("resources", self.binary("k.ptx", built(*flags)), *words, env=env)[0]

    def states(self, *words, exit):
        [file] = self.json("resources", *words, exit=exit)["files"]
        return {cell["capability"]: cell["state"] for cell in file["cells"]}


@needs_kernels
class Scans(ScanCase):
    def test_a_cubin_holds_the_figures_that_ptxas_reports(self):
        ptx = by_name(self.scan(flags=(*PTX, "-DTIGHT"), env=self.no_lane))
        cubin = by_name(self.scan(flags=("-cubin", "-arch=sm_90", "-DTIGHT"), env=self.no_lane))
        for name in ("scale", "lookup", "mix"):
            for figure in ("registers", "stack_bytes"):
                self.assertEqual(cubin[name][figure], ptx[name][figure])
        self.assertEqual((ptx["lookup"]["stack_bytes"], ptx["lookup"]["spill_store_bytes"]), (64, 0))
        self.assertEqual(ptx["mix"]["registers"], 32)
        self.assertGreater(ptx["mix"]["spill_load_bytes"], 0)
        self.assertNotIn("spill_load_bytes", cubin["mix"])

    def test_names_and_digests_survive_a_move_and_a_new_neighbour(self):
        hidden = (
            "namespace { __global__ void hidden(int *x) { for (; *x; x++) *x = 1; } }\nvoid *keep = (void *)hidden;\n"
        )
        neighbour = "__global__ void first(int *x) { for (; *x; x++) *x = 2; }\n"
        scans = []
        for name, text, more in (("a/k.cu", hidden, []), ("b/other.cu", neighbour + hidden, ["-lineinfo"])):
            source = self.file(name, text + SAMPLE.read_text())
            subprocess.run([NVCC, *PTX, *more, source, "-o", source.with_suffix(".ptx")], check=True)
            scans += self.probe("resources", source.with_suffix(".ptx"))
        diff = self.json("diff", "k.ptx", "other.ptx", "--ratchet")
        self.assertEqual([(change["change"], change["name"]) for change in diff["changes"]], [("added", "_Z5firstPi")])
        self.assertIn("_ZN12_GLOBAL__N_16hiddenEPi", by_name(scans[0]))

    def test_only_the_gpus_own_capability_is_measured(self):
        own, other = self.probe("resources", self.binary("k.ptx", built(*PTX)), "--for", "9.0,12.1")
        self.assertEqual(by_name(own)["mix"]["driver_registers"], 40)
        self.assertNotIn("driver_registers", by_name(other)["mix"])
        self.assertEqual(
            self.states("--require", "8.0", exit=10), {"8.0": "unmeasured", "9.0": "measured", "12.1": "compile-only"}
        )

    def test_a_measurement_that_fails_part_way_keeps_none_of_its_figures(self):
        scan = self.scan(env={"FAKE_cuModuleGetFunction": OUT_OF_MEMORY})
        self.assertIn("out of memory", scan["compile_only"])
        self.assertEqual([entry for entry in scan["entries"] if "local_bytes" in entry], [])

    def test_a_capability_without_code_does_not_lose_the_other_scans(self):
        self.assertEqual(self.scan("--for", "8.0,9.0")["capability"], "9.0")

    def test_what_cannot_be_scanned_is_an_error(self):
        path = self.binary("k.ptx", built(*PTX))
        self.probe_fails("resources", path, "--for", "8.0", saying="no kernel for compute capability 8.0")
        self.probe_fails(
            "resources", path, env=self.no_lane | {"PATH": self.home, "CUDA_HOME": self.home}, saying="no ptxas"
        )
        self.probe_fails("resources", self.binary("bad.ptx", built(*PTX).replace(b"ret;", b"rot;")), saying="ptxas 1")
        self.probe_fails("library", self.binary("k.o", built("-dc", "-arch=sm_90")), saying="relocatable")
        self.fails("resources", saying="no trusted scan")


@needs_kernels
class Pins(ScanCase):
    def test_a_pin_fills_a_cell_until_it_expires_or_is_measured(self):
        self.file("loadline.yaml", "capabilities: [9.0, 12.1]\n")
        scan = self.scan()
        self.assertEqual(self.states(exit=10)["12.1"], "unmeasured")
        self.assertEqual(self.json(*PIN)["from"], scan["id"])
        self.assertEqual(self.states(exit=0), {"9.0": "measured", "12.1": "pinned"})
        self.assertEqual(self.states("--at", scan["observed_at"], exit=10)["12.1"], "unmeasured")
        self.assertIn("its pin expired", self.run_program("resources", "--at", "2999-01-01", exit=10).stdout)
        self.scan(env={"FAKE_GPUS": "121:1000"})
        self.assertEqual(self.states(exit=0)["12.1"], "measured")
        self.fails(*PIN, saying="has been measured")

    def test_a_pin_hides_neither_the_compiler_s_figures_nor_a_longer_pin(self):
        self.scan("--for", "9.0,12.1")
        self.json(*PIN)
        self.assertRegex(self.run_program("resources").stdout, r"(?s)12.1 +pinned.*12.1 +compile-only")
        self.fails(*PIN[:-1], "1d", saying="a shorter one would not count")

    def test_a_new_build_inherits_no_pin(self):
        self.scan()
        self.json(*PIN)
        self.scan(flags=(*PTX, "-DTIGHT"))
        self.assertEqual(self.states("--require", "12.1", exit=10)["12.1"], "unmeasured")

    def test_a_pin_needs_a_measurement_a_reason_and_a_future(self):
        self.scan(env=self.no_lane)
        self.fails(*PIN, saying="is compile-only")
        self.scan()
        self.fails(*PIN[:3], "8.0", *PIN[4:], saying="no code that can run on 8.0")
        self.fails(*PIN[:7], " ", *PIN[8:], saying="needs --reason", exit=2)
        self.fails(*PIN[:-1], "2001-01-01", saying="not in the future", exit=2)
        self.assertEqual(self.records("pin"), [])

    def test_drivers_that_disagree_leave_the_cell_owed(self):
        self.scan()
        self.scan(env={"FAKE_LOCAL_BYTES": 8})
        self.assertEqual(self.states("--require", "9.0", exit=10), {"9.0": "conflict"})


@needs_kernels
class Ratchet(ScanCase):
    def test_it_fails_when_spills_rise_and_holds_when_they_fall(self):
        loose, tight = self.scan()["id"], self.scan(flags=(*PTX, "-DTIGHT"))["id"]
        diff = self.json("diff", loose[:12], "k.ptx", "--ratchet", exit=3)
        self.assertEqual([(c["change"], c["name"], c["rose"]) for c in diff["changes"]], [("changed", "mix", True)])
        self.assertEqual(diff["unchanged"], 2)
        self.assertIn("spill_store_bytes 0 -> ", self.run_program("diff", loose, tight, exit=0).stdout)
        self.assertIn("RATCHET HOLDS", self.run_program("diff", tight, loose, "--ratchet", exit=0).stdout)

    def test_it_never_passes_blind(self):
        measured, compiled = self.scan()["id"], self.scan(env=self.no_lane)["id"]
        other = self.scan("--for", "12.1")["id"]
        self.fails("diff", measured, compiled, "--ratchet", saying="cannot compare them")
        self.fails("diff", measured, other, "--ratchet", saying="one compute capability")
        self.fails("diff", "k.ptx", "k.ptx", "--for", "9.0", "--ratchet", saying="compare nothing")
        self.fails("diff", "k.ptx", "./k.ptx", saying="--for", exit=2)
        self.assertEqual(self.json("diff", "k.ptx", measured)["old"]["capability"], "9.0")

    def test_an_unchanged_build_holds_and_one_that_nobody_scanned_does_not(self):
        base = self.scan("--name", "base")["subject"]["sha256"]
        self.fails("diff", base, "base", "--ratchet", saying="compare nothing")
        self.assertEqual(self.json("diff", "base", "./k.ptx", "--ratchet", exit=0)["unchanged"], 3)
        self.scan("--name", "new")
        self.assertIn("the same build", self.run_program("diff", "base", "new", "--ratchet", exit=0).stdout)
        self.binary("k.ptx", built(*PTX, "-DTIGHT"))
        self.fails("diff", "base", "./k.ptx", "--ratchet", saying="as it is now")

    def test_a_recursive_function_s_frame_counts(self):
        source = self.file(
            "deep.cu",
            "__device__ __noinline__ int f(int *v, int n) { int t[N]; for (int k = 0; k < N; k++) t[k] = v[k];\n"
            "  return n ? f(v, n - 1) * f(v + 1, n - 2) + t[n % N] : 0; }\n"
            "__global__ void k(int *v) { *v = f(v, v[1]); }\n",
        )
        for size in (16, 256):
            subprocess.run([NVCC, *PTX, f"-DN={size}", source, "-o", self.home / f"{size}.ptx"], check=True)
            [scan] = self.probe("resources", f"{size}.ptx", env=self.no_lane)
            self.assertGreaterEqual(scan["entries"][0]["stack_bytes"], 4 * size)
            for target in (75, 90):  # their tables differ
                cubin = self.home / f"{size}-{target}.cubin"
                subprocess.run([NVCC, "-cubin", f"-arch=sm_{target}", f"-DN={size}", source, "-o", cubin], check=True)
                [scan] = self.probe("resources", cubin, env=self.no_lane)
                self.assertTrue(4 * size <= scan["entries"][0]["stack_bytes"] < 4 * size + 256, scan["entries"])
        for ending in (".ptx", "-75.cubin", "-90.cubin"):
            self.json("diff", f"16{ending}", f"256{ending}", "--ratchet", exit=3)
