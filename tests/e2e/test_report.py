"""`report`: the Markdown and the page as text, then the page in a browser."""

import re
import unittest
from html.parser import HTMLParser

from browser import CHROMIUM, Browser
from harness import GIB, ROOT
from reviewing import CONTROLS, HOSTILE, TAG, ReviewCase
from test_admission import H100, OUT_OF_MEMORY, memory


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


class ReportCase(ReviewCase):
    def fleet(self):
        """One row of each standing, the best first, on two models and three topologies."""
        self.build()
        ranks = [memory(60 * GIB, 90000, rank=f"TP{n}", weights_bytes={"low": "1", "high": str(GIB)}) for n in (0, 1)]
        self.served = self.serve(result={"context": "4096", "ranks": ranks}, devices=[H100, H100], tp=2)
        self.serve("failed", OUT_OF_MEMORY)
        self.model("large", layers=8, hidden=8192, heads=64, width=65536)
        stock = {"model": "large", "runtime": "vllm@0.19.0"}
        rows = [{"on": "2xh100"}, stock | {"on": "h100"}, {"on": "t4", "runtime": "unheard-of"}, {"on": "h100"}]
        rows.append(stock | {"on": "t4"})
        return self.file("rows.yaml", {"defaults": {"model": "model", "runtime": TAG}, "deployments": rows})

    def hostile(self):
        """In a path, a row's name, a runtime, a device, a key's name, a reason, an engine's words and the title."""
        self.folder = self.model(HOSTILE.replace("/", "_"))
        self.json("seal", self.folder)
        self.build()
        self.json("retract", self.serve(), "--reason", HOSTILE)
        self.serve("failed", {"kind": "other", "detail": HOSTILE.encode("ascii", "ignore").decode()})
        self.file("loadline.yaml", {"keys": [{"name": "<b>|x", "roles": ["probe"], "public_key": self.public}]})
        rows = [{"name": HOSTILE, "on": "h100", "runtime": TAG}, {"on": "t4<u>|x", "runtime": HOSTILE}]
        path = self.file("rows.yaml", {"defaults": {"model": str(self.folder)}, "deployments": rows})
        return ["--file", path, "--title", HOSTILE]

    def page(self, *words):
        self.run_program("report", *words, "--out", "page.html", exit=0)
        return self.home / "page.html"


class Text(ReportCase):
    def test_the_matrix_and_the_figures_are_those_of_check(self):
        path = self.fleet()
        verdict, report = self.json("check", "--file", path, exit=21), self.json("report", "--file", path)
        self.assertEqual([row["standing"] for row in report["rows"]], [row["standing"] for row in verdict["rows"]])
        self.assertEqual([entry["count"] for entry in report["tally"]], [1] * 5)
        admitted, owed = (row["memory"] for row in report["rows"][:2])
        bars = [(bar["ranks"], bar["strength"]) for bar in admitted["bars"]]
        self.assertEqual(bars, [("GPU TP0", "measured"), ("GPU TP1", "measured"), ("GPUs 0-1, each", None)])
        self.assertIsNone(admitted["forecast"])
        wanted = [
            verdict["rows"][1]["placement"]["ranks"][0]["weights_bytes"],
            verdict["rows"][1]["cache"]["context_bytes"],
        ]
        self.assertEqual([part["bytes"] for part in owed["bars"][0]["segments"]], wanted)
        text = self.run_program("report", "--file", path, exit=0).stdout
        self.assertIn("| model | `2 x h100-80gb` | `1 x h100-80gb` | `1 x t4` |", text)
        self.assertRegex(text, r"\| `large` \|  \| \*\*likely to start.* \| \*\*will not start.*weights-exceed")
        self.assertRegex(text, r"KV cache.*estimated")

    def test_a_cell_says_what_speaks_against_a_row_that_is_not_refused(self):
        self.model()
        for words, saying in (
            (("--on", "h100", "--max-num-batched-tokens", 2**30), "unlikely to leave room for a KV cache"),
            (("--on", "3xh100", "--runtime", "vllm/vllm-openai:v0.19.0"), "split-indivisible"),
        ):
            self.assertIn(saying, self.json("report", "model", *words)["rows"][0]["headline"])

    def test_the_page_is_whole_in_itself(self):
        text = self.page("--file", ROOT / "examples/glm-5.3-on-gb10/deployments.yaml").read_text()
        page = Page(text)
        ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
        links = {attributes["href"] for _, attributes in page.tags if "href" in attributes}
        self.assertEqual((len(ids), links - {f"#{id}" for id in ids}), (len(set(ids)), set()))
        self.assertGreater(len(links), 4)
        self.assertNotRegex(text, r"<script|<link|src=|url\(|@import")
        self.assertIn("file size over GPUs", page.text)
        self.assertNotIn("measured", Page(text[text.index("<article") : text.index("<footer")]).text)

    def test_hostile_text_stays_text(self):
        words = self.hostile()
        text = self.page(*words).read_text()
        page = Page(text)
        self.assertNotRegex(text, CONTROLS)
        self.assertFalse([tag for tag, attributes in page.tags if tag in ("img", "u") or "onerror" in attributes])
        self.assertGreater(page.text.count("<img src=x onerror=alert(1)>\"'&|`[a]"), 6)
        text = self.run_program("report", *words, exit=0).stdout
        self.assertNotRegex(text, CONTROLS)
        for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
            self.assertEqual(len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}), 1, table)
        live = re.sub(r"\\.|(`+)(?!`).*?(?<!`)\1(?!`)|<code>[^<\n]*</code>", "", text)
        self.assertIn("onerror", live)
        self.assertNotRegex(live, r"<img|<u>|<b>\||\[a\]|@team|(?m:^\$)")

    def test_no_address_or_reference_becomes_a_link(self):
        """Where each comment stands was found by rendering with cmark-gfm: after "www." it still leaves a link."""
        title = "www.a.invalid ftp://a.invalid a@1b.invalid a@_b.invalid @team #1 GH-2 !3 vllm@0.19.0"
        parted = r"www%.a.invalid ftp:%//a.invalid a@%1b.invalid a@%\_b.invalid @%team \#%1 GH-%2 !%3 vllm@0.19.0"
        text = self.run_program("report", self.folder, "--on", "t4", "--title", title, exit=0).stdout
        self.assertIn(parted.replace("%", "<!---->"), text)

    def test_markdown_that_would_not_fit_a_comment_keeps_its_matrix(self):
        rows = [{"on": "h100", "name": f"row{n}"} for n in range(70)]
        path = self.file("rows.yaml", {"defaults": {"model": "model"}, "deployments": rows})
        text = self.run_program("report", "--file", path, exit=0).stdout
        self.assertLess(len(text), 65536)
        self.assertRegex(text, r"(?s)`row69`.*The evidence is left out")

    def test_secrets_stay_out_and_many_other_launches_are_abridged(self):
        self.build()
        for size in range(8):
            self.serve(flags=[f"block-size={size + 1}"])
        words = self.subject("--api-key", "s3cret", "--env", "HF_TOKEN=s3cret", "--env", "VLLM_API_KEY=s3cret")
        for command in (["explain"], ["report"], ["report", "--format", "html"]):
            text = self.run_program(*command, *words, exit=0).stdout
            self.assertEqual((text.count("but had --block-size"), "2 more like these" in text), (6, True))
            self.assertNotIn("s3cret", text)
        self.assertEqual(len(self.json("explain", *words)["rows"][0]["passed_over"]), 8)

    def test_an_error_leaves_the_old_page(self):
        page = self.page(self.folder, "--on", "t4")
        before = page.read_text()
        self.fails("report", "--file", self.file("none.yaml", {"deployments": []}), "--out", page, saying="nothing")
        self.fails("report", self.folder, "--on", "t4", "--format", "pdf", saying="html", exit=2)
        self.fails("report", self.folder, "--on", "t4", "--out", "none.yaml/page.html", saying="none.yaml")
        (self.home / "link.html").symlink_to(page)
        self.fails("report", self.folder, "--on", "t4", "--out", "link.html", saying="not a plain file", exit=2)
        self.assertEqual(page.read_text(), before)


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part < 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@unittest.skipUnless(CHROMIUM, "skipped: no chromium program")
class InChromium(ReportCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def test_a_cell_leads_to_its_evidence_and_bars_are_to_scale(self):
        path, ask = self.page("--file", self.fleet()), self.browser.ask
        self.browser.open(path)
        self.assertEqual(
            [one["request"]["url"] for one in self.browser.heard("Network.requestWillBeSent")], [path.as_uri()]
        )
        self.assertEqual(self.browser.heard("Log.entryAdded"), [])
        target = "(all('%s')[0].click(), all(':target')[0].innerText)"
        self.assertIn("weights-exceed-capacity", ask(target % ".cell[href$=d5]"))
        self.assertRegex(ask(target % "#d1 .reasons .id"), rf"(?s){self.served[:12]}.*Signed by other")
        track, cache, budget = (
            ask(f"all('#d1 .bar {part}')[0].getBoundingClientRect().toJSON()")
            for part in (".track", ".cache", ".budget")
        )
        self.assertAlmostEqual(cache["width"] / track["width"], 60 / 80, places=2)
        self.assertAlmostEqual((budget["right"] - track["left"]) / track["width"], 0.9, places=2)
        self.assertGreater(
            *ask("['.weights', '.budget'].map(s => all('#d5 .bar ' + s)[0].getBoundingClientRect().right)")
        )
        self.assertRegex(ask("all('#d2 .forecast')[0].innerText"), "not measured")
        self.assertEqual(ask("all('.forecast .bar, .forecast .strength').length"), 0)

    def test_dark_light_phone_and_print_are_legible_without_colour(self):
        path, ask = self.page("--file", self.fleet()), self.browser.ask
        for width, scheme, media in ((1280, "light", "screen"), (360, "dark", "screen"), (690, "dark", "print")):
            self.browser.open(path, width, scheme, media)
            self.assertEqual(ask("all('html, .scroll').map(one => one.scrollWidth - one.clientWidth)"), [0, 0], width)
            ground = luminance(ask("getComputedStyle(all('article')[0]).backgroundColor"))
            self.assertEqual(ground < 0.5, (scheme, media) == ("dark", "screen"))
            for colour in set(
                ask("all('.outlook, .standing, .said, .id, h2').map(one => getComputedStyle(one).color)")
            ):
                self.assertGreater(max(luminance(colour) / ground, ground / luminance(colour)), 4.5, colour)
        signs = "[...new Set(all('%s').map(one => getComputedStyle(one, '::before').content))].length"
        self.assertEqual((ask(signs % ".outlook"), ask(signs % ".legend .strength")), (4, 4))
        textures = ask(
            "['measured', 'cited', 'advisory'].map(s => getComputedStyle(all(`.${s} > .part`)[0]).backgroundImage)"
        )
        self.assertEqual(
            [texture.split("(")[0] for texture in textures], ["none", "repeating-linear-gradient", "radial-gradient"]
        )

    def test_hostile_names_make_no_element_and_no_request(self):
        self.browser.open(self.page(*self.hostile()), 360)
        self.assertEqual(len(self.browser.heard("Network.requestWillBeSent")), 1)
        self.assertEqual(self.browser.ask("all('img, u, script').length + all('html')[0].scrollWidth"), 360)
        self.assertTrue(self.browser.ask("document.title").startswith("<img src=x"))
