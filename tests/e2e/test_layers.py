"""Holds the includes to the table in docs/architecture.md, and the fold to being pure."""

import re
import subprocess
import unittest
from posixpath import dirname

from harness import BIN, ROOT

# Each folder, with the other folders and the libraries that it may include.
ALLOWED = {
    "base": ([], ["openssl"]),
    "receipts": (["base"], ["jansson", "openssl"]),
    "rules": (["base", "receipts"], ["jansson", "pcre2"]),
    "rules/forecast": (["base", "receipts", "rules"], ["jansson"]),
    "ledger": (["base", "receipts"], ["sqlite3", "zstd"]),
    "kernels": (["base"], ["cuda"]),
    "probes": (["base", "receipts"], ["jansson", "openssl", "curl", "pcre2"]),
    "probes/mint": (["base", "receipts", "probes", "kernels"], ["jansson", "cublas", "zstd", "lz4"]),
    "deploy": (["base", "receipts", "rules", "probes"], ["jansson", "yaml"]),
    "core": (["base", "receipts", "rules", "probes", "deploy", "ledger", "rules/forecast"], ["jansson"]),
    "core/api": (["base", "receipts", "rules", "deploy", "core", "include"], ["jansson"]),
    "include": ([], []),
    "cli/common": (["base", "receipts", "rules", "probes", "deploy"], ["jansson"]),
}
# `loadline` sees the ledger and the forecast, and the CUDA programs see the minting code. Neither sees the other's.
SHARED = [*ALLOWED["cli/common"][0], "cli/common"]
OURS, MINTING = [*SHARED, "ledger", "rules/forecast", "core", "cli"], [*SHARED, "kernels", "probes/mint", "cli/mint"]
ALLOWED |= {"cli": (OURS, ["jansson"]), "cli/commands": (OURS, ["jansson", "openssl"])}
ALLOWED |= dict.fromkeys(("cli/mint", "cli/probe", "cli/load"), (MINTING, ["jansson", "openssl"]))
# What of receipts/ signs, carries and indexes records, and is no record type.
MACHINERY = {
    f"receipts/{name}.h"
    for name in ["base64", "bundle", "envelope", "head", "key", "keyring", "merkle", "provenance", "topics"]
}
PURE = r"""(__)?(str|mem|v?snprintf|isoc23_str|ctype_|asan_|ubsan_|stack_chk|u?div|u?mod|tls_|popcount)\w*
    |_GLOBAL_OFFSET_TABLE_|(json|pcre2|EVP|OPENSSL|CRYPTO|UTF8)_\w+|reg(comp|exec|free)|[cm]alloc|free|madvise|qsort|bsearch
    |fnmatch|gmtime_r|timegm|to(lower|upper)|ceil|floor|sqrt|f(min|max|abs)|hypot|log2
    |environ|clock_gettime|RAND_priv_bytes|(new|use|free)locale"""
# The last line is there for these, which share an object with pure functions.
IMPURE = {"environ", "clock_gettime", "RAND_priv_bytes", "ll_redact", "ll_now", "ll_key_generate"}
IMPURE |= {"ll_variable", "ll_variables", "ll_caller_current", "ll_caller_run", "ll_notice", "ll_time_left"}
# The layers inside rules/, lowest first. The engines' own folders are one layer, and none may include another.
INSIDE_RULES = ["rules/common", "rules/model", "rules/engine", "rules/engine/*", "rules", "rules/forecast"]
ENGINE_TABLES = {
    "probes/log/log_command.c",
    "receipts/server.h",
    "receipts/server.c",
    "rules/engines.c",
    "probes/mint/launchers.c",
}
# Outside them, a key is named only to say whose spelling a command line or a file has.
KEY_AS_ARGUMENT = re.compile(r"\bll_\w+\([^;()]*?,\s+LL_SERVER_VLLM,")
LIBRARIES = {library for _, libraries in ALLOWED.values() for library in libraries}


def layer_of(path):
    return max((layer for layer in ALLOWED if path.startswith(f"{layer}/")), key=len)


def sources(folder):
    return [
        str(path.relative_to(ROOT)) for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")
    ]


def includes(path, opening='"'):
    return re.findall(rf'^#include {opening}([^">]+)', (ROOT / path).read_text(), re.MULTILINE)


def symbols(library):
    """What each object of a library defines, and what it needs."""
    listing = subprocess.run(
        ["nm", "-gAP", BIN.parent / f"libll_{library}.a"], check=True, capture_output=True, text=True
    )
    objects = {}
    for member, name, kind in re.findall(r"\[(.+)\]: (\S+) (\w)", listing.stdout):
        objects.setdefault((library, member), (set(), set()))[kind == "U"].add(name)
    return objects


def reachable(path, seen):
    for header in set(includes(path)) - seen:
        seen.add(header)
        reachable(header, seen)
    return seen


class Layers(unittest.TestCase):
    def test_data_flows_one_way(self):
        paths = {path for folder in ALLOWED for path in sources(folder)}
        self.assertGreater(len(paths), 100)
        for path in paths:
            folders, libraries = ALLOWED[layer_of(path)]
            self.assertLessEqual({layer_of(header) for header in includes(path)}, {layer_of(path), *folders}, path)
            used = {library for header in includes(path, "<") for library in LIBRARIES if header.startswith(library)}
            self.assertLessEqual(used, set(libraries), path)

    def test_includes_inside_the_rules_run_only_to_the_left(self):
        def height(path):
            return INSIDE_RULES.index(re.sub(r"^rules/engine/.+", "rules/engine/*", dirname(path)))

        self.assertEqual({height(path) for path in sources("rules")}, set(range(len(INSIDE_RULES))))
        for path in sources("rules"):
            for header in includes(path):
                if header.startswith("rules/") and dirname(header) != dirname(path):
                    self.assertLess(height(header), height(path), f"{path} includes {header}")

    def test_only_the_tables_of_engines_tell_one_from_another(self):
        """Any other use of a key fails, so a comparison, a `case` and a private table all do."""
        naming = {
            path
            for folder in ALLOWED
            for path in sources(folder)
            if re.search(r"\bLL_SERVER_(?!COUNT\b)", KEY_AS_ARGUMENT.sub("", (ROOT / path).read_text()))
        }
        self.assertEqual(naming, ENGINE_TABLES)
        rows = "|".join(re.findall(r"&(ll_\w+)", (ROOT / "rules/engines.c").read_text()))
        for path in {path for folder in ALLOWED for path in sources(folder)} - ENGINE_TABLES:
            self.assertNotRegex((ROOT / path).read_text(), rf"&({rows})\b", path)

    def test_only_the_products_of_cublaslt_need_a_header_of_nvidias_outside_the_kernels(self):
        users = [
            path for path in sources("probes") if any(name.startswith(("cub", "cud")) for name in includes(path, "<"))
        ]
        self.assertEqual(users, ["probes/mint/cublas.c"])

    def test_every_folder_of_sources_has_a_layer(self):
        folders = {path.name for path in ROOT.iterdir() if path.is_dir() and any(path.glob("*.[ch]"))}
        self.assertEqual(folders - {"tools"}, {layer for layer in ALLOWED if "/" not in layer})

    def test_the_rules_include_record_types_and_not_what_signs_or_carries_them(self):
        self.assertLessEqual(MACHINERY, set(sources("receipts")))
        for path in sources("rules"):
            self.assertEqual(set(includes(path)) & MACHINERY, set(), path)

    def test_the_rules_do_no_io_and_read_no_clock(self):
        """Whatever the rules call, directly or through base/ and receipts/, is on a short list."""
        objects = symbols("rules") | symbols("forecast") | symbols("receipts") | symbols("base")
        homes = {name: where for where, (defined, _) in objects.items() for name in defined}
        reached, outside = [where for where in objects if where[0] in ("rules", "forecast")], set()
        for where in reached:
            for name in objects[where][1]:
                if name not in homes:
                    outside.add(name)
                elif homes[name] not in reached:
                    reached.append(homes[name])
        self.assertIn(("base", "text.c.o"), reached)
        self.assertEqual({name for name in outside if not re.fullmatch(PURE, name, re.VERBOSE)}, set())
        self.assertFalse(
            [where for where in reached if where[0] in ("rules", "forecast") and objects[where][1] & IMPURE]
        )

    def test_nothing_that_makes_a_standing_or_a_record_links_the_forecast(self):
        forecast = {name for defined, _ in symbols("forecast").values() for name in defined if name.startswith("ll_")}
        self.assertIn("ll_forecast_make", forecast)
        for library in ("rules", "receipts", "ledger", "probes", "deploy", "cli_common"):
            for where, (defined, needed) in symbols(library).items():
                self.assertEqual((defined | needed) & forecast, set(), where)

    def test_nothing_that_makes_a_capacity_cause_can_see_a_screen(self):
        makers = [
            path
            for path in sources("rules") + sources("core") + sources("cli")
            if "ll_refuse_capacity(" in (ROOT / path).read_text()
        ]
        self.assertTrue(any(path.startswith("rules/engine/") for path in makers))
        for path in makers:
            self.assertNotIn("rules/screen.h", reachable(path, set()), path)

    def test_the_library_exports_only_what_its_header_declares(self):
        command = ["nm", "-DP", "--defined-only", BIN.parent / "python/loadline/libloadline.so"]
        exported = {line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()}
        self.assertEqual(exported, set(re.findall(r"(loadline_\w+)\(", (ROOT / "include/loadline.h").read_text())))

    def test_only_the_caller_reads_the_environment_of_the_process(self):
        """Children inherit it, and the library starts none."""
        objects = {}
        for library in ("base", "receipts", "rules", "forecast", "ledger", "probes", "deploy", "core"):
            objects |= symbols(library)
        readers = {member for (_, member), (_, needed) in objects.items() if needed & {"getenv", "environ", "stderr"}}
        self.assertEqual(readers, {"caller.c.o", "group.c.o", "process.c.o"})

    def test_a_screen_does_not_compile_as_a_floor(self):
        def compiles(kind):
            program = f"""
                #include "rules/common/cause.h"
                #include "rules/screen.h"
                ll_status refuse({kind} bytes, ll_ceiling ceiling)
                {{ return ll_refuse_capacity(0, 0, LL_WEIGHTS_EXCEED_CAPACITY, bytes, ceiling, 0, "", ""); }}"""
            command = ["cc", "-fsyntax-only", f"-I{ROOT}", "-xc", "-"]
            return subprocess.run(command, input=program, capture_output=True, text=True).returncode == 0

        self.assertEqual([compiles(kind) for kind in ("ll_floor", "ll_screen", "uint64_t")], [True, False, False])


class Portability(unittest.TestCase):
    """Outside base/, the `loadline` program and library keep to POSIX. The measuring programs are Linux's."""

    LINUX_ONLY = ("base/", "kernels/", "probes/mint/", "cli/mint/", "cli/probe/", "cli/load/", "tools/")
    POSIX_HEADERS = """ctype dirent errno fcntl fnmatch ftw glob inttypes locale math poll pthread regex signal spawn
        stdio stdlib string strings sys/resource sys/stat sys/time sys/wait time unistd"""
    # The BSDs and macOS have the first line too. A port must supply the second, which are plain C.
    BEYOND_POSIX = """environ ioctl memmem strcasestr timegm
        fwrite_unlocked memrchr strchrnul strverscmp"""

    def setUp(self):
        self.objects = {}
        for path in BIN.parent.glob("CMakeFiles/*.dir/**/*.c.o"):
            source = str(path).partition(".dir/")[2].removesuffix(".o")
            if (ROOT / source).exists() and not source.startswith(self.LINUX_ONLY):
                self.objects[str(path)] = source
        self.assertGreater(len(self.objects), 100)

    def output_of(self, *command, **how):
        return subprocess.run(command, check=True, capture_output=True, text=True, **how).stdout

    def test_it_calls_nothing_else_of_the_c_library(self):
        program = "".join(f"#include <{name}.h>\n" for name in self.POSIX_HEADERS.split())
        posix = re.findall(r"\w+", self.output_of("cc", "-E", "-std=c11", "-D_XOPEN_SOURCE=700", "-", input=program))
        from_libc = set(re.findall(r" ([a-z]\w+)@GLIBC", self.output_of("nm", "-D", BIN / "loadline")))
        beyond = from_libc - {*posix, *self.BEYOND_POSIX.split()}
        self.assertIn("pipe2", beyond)  # which base/ calls
        needed = re.findall(r"(?m)^(.+): (\w+) U", self.output_of("nm", "-AP", *self.objects))
        self.assertEqual({(self.objects[path], name) for path, name in needed if name in beyond}, set())

    def test_it_names_no_path_flag_or_field_that_macos_lacks(self):
        lacked = r'"/(proc|sys)\b|<linux/|\b(st_[amc]tim|O_TMPFILE|O_PATH|posix_fadvise|posix_fallocate|fdatasync)\b'
        self.assertEqual(
            {path for path in self.objects.values() if re.search(lacked, (ROOT / path).read_text())}, set()
        )
