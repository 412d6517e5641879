"""Messages use the field's words, and the glossary defines the names that are Loadline's own."""

import re

from harness import ROOT, Case

FOLDERS = ["base", "cli", "core", "deploy", "ledger", "probes", "receipts", "rules"]
DESIGN_WORDS = re.compile(
    r"(?<![\w.-])(?:laws?|fold(?:s|ed)?|owe[sd]?|mint(?:s|ed)?|floors?|ceilings?|screen(?:s|ed)?|carriers?|lanes?|rows?"
    r"|subjects?|standings?|judg(?:es?|ed|ing)|binds?(?! mount)|advise[sd]?|void(?:s|ed)?|placement|settle[sd]?"
    r"|profiled|(?<!MIG )(?<!card and )profiles?|admits?|modelled|the forecast(?! field)|not a no"
    r"|(?:%s|%u|\d|iB|bytes|weights|cache) (?:on )?a (?:rank|token))(?![\w-]|\.\w)",
    re.IGNORECASE,
)
COMMENT_OR_LITERALS = re.compile(
    r"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\])*'|((?:"(?:\\.|[^"\\\n])*"(?:\s|\\\n|PRI\w+)*)+)""", re.DOTALL
)
# These two parse the built-in data files, so only someone who edits those can see their errors.
FOR_DEVELOPERS = {"rules/engine/profile.c", "rules/engine/family.c"}
# SQL, lists of keys, file syntax, and the text that is hashed into a ledger's log.
NOT_PROSE = re.compile(
    r"(?:SELECT|INSERT|CREATE|UPDATE|DELETE) |carrier %s$| law %s $|envelope proof |also subject |kind subject$"
    r"|standing causes |name expect |expect standing$|file row $|subject screen |\\\"rows| --mount "
)


def messages(source):
    """Each string of several words, with adjacent literals joined as the compiler joins them."""
    for literals in filter(None, COMMENT_OR_LITERALS.findall(source)):
        text = "".join(re.findall(r'"((?:\\.|[^"\\])*)"', literals)).replace("\\n", " ")
        if " " in text.strip() and not NOT_PROSE.match(text):
            yield text


def design_words(text):
    """A name in backquotes is a command or a field, and may be any word."""
    return DESIGN_WORDS.findall(re.sub(r"`[^`]*`", "", text))


class Words(Case):
    def test_no_message_has_a_word_of_the_design(self):
        paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ch]")]
        texts = [
            (name, text)
            for path in paths
            if (name := str(path.relative_to(ROOT))) not in FOR_DEVELOPERS
            for text in messages(path.read_text())
        ]
        self.assertGreater(len(texts), 2000)
        for code in self.json("explain")["codes"]:
            texts += [(code["code"], code[part]) for part in ("title", "means", "advice") if code[part]]
        self.assertEqual([f"{name}: {design_words(text)} in {text}" for name, text in texts if design_words(text)], [])

    def test_the_search_finds_such_words_and_passes_over_comments_and_names(self):
        source = (
            """/* "a law here" */ f('"', "No " \n "law places it.", "%s a token", "use --row or `a floor`", "row");"""
        )
        self.assertEqual([design_words(text) for text in messages(source)], [["law"], ["%s a token"], []])

    def test_the_page_has_the_same_terms_and_verdicts_as_explain(self):
        listed = self.json("explain")
        wanted = {term["code"]: [term["title"], term["means"]] for term in listed["terms"]}
        wanted |= {code["code"]: [code["means"]] for code in listed["codes"] if code["kind"] == "standing"}
        lines = re.findall(r"^\| `(\S+)` \| (.*) \|$", (ROOT / "docs/glossary.md").read_text(), re.MULTILINE)
        self.assertEqual({name: cells.split(" | ") for name, cells in lines}, wanted)

    def test_explain_defines_each_name_that_is_loadlines_own(self):
        names = "standing outlook census floor screen carrier law lane witness seal cited reported ledger placement"
        for name in names.split():
            self.assertRegex(self.run_program("explain", name, exit=0).stdout, rf"^{name} .*\n\n +means +\S")
        self.assertEqual(self.json("explain", "Carriers")["code"], "carrier")
        self.fails("explain", "carier", saying="try carrier", exit=2)

    def test_a_name_that_is_both_a_term_and_a_code_shows_both(self):
        self.assertRegex(self.run_program("explain", "seal").stdout, r"(?s)SHA-256.*The policy requires")
        self.assertEqual(self.json("explain", "seal")["kind"], "obligation")

    def test_the_list_says_what_each_kind_of_code_is(self):
        text = self.run_program("explain", exit=0).stdout
        for kind in {code["kind"] for code in self.json("explain")["codes"]} | {"term"}:
            self.assertRegex(text, rf"\n\n{kind}: \w.*\n +\w")
        self.assertLess(len(text.splitlines()), 70)

    def test_explain_begins_as_check_does(self):
        words = [self.model(), "--on", "h100"]
        heading = self.run_program("check", *words).stdout.split("\n\n")[0]
        text = self.run_program("explain", *words, exit=0).stdout
        self.assertRegex(heading, "^CALIBRATION REQUIRED: likely to start\n")
        self.assertEqual(text.split("\n\n")[0], heading)
        self.assertRegex(text, r"Launch it once to confirm\.\n +\$ loadline-load engine")
