"""Reads the manual's pages: their commands with what each should print, their code spans, and their links.

An indented block holds commands, and so does a fence that is bare, `sh` or `console`. Where a block has a prompt, the
other lines are output. A comment may give the exit code (`# exit 21`), or say what CI lacks (`# needs a GPU`): on a
line of its own, that holds for the rest of the block.
"""

import re
import textwrap
from dataclasses import dataclass, field

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = ("a GPU", "the network", "vLLM", "SGLang", "llama.cpp", "cosign", "root", "minutes")

BLOCK = re.compile(
    r"(?m)^ *```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?) *```$|(?<=\n\n)(?P<indented>(?: {4}.*\n|\n(?= {4}))+)"
)
PROMPT = re.compile(r"[\w-]*\$ +")
COMMENT = re.compile(r"""((?:"[^"]*"|'[^']*'|\S#|[^"'#])*)(?:#(.*))?""", re.DOTALL)
OURS = re.compile(r"(?:\w+=\S+ )*(?:loadline(?:-probe|-load)?|\./dev|python3|cmake|cpack|ctest|(?:tests|tools)/\S+) ")
OPTION = re.compile(r"(?:cmake|cpack|ctest|python3) -\S+")  # is named, and is no whole command
VARYING = re.compile(r"(\.\.\.|\b\d{4}-\d\d-\d\d(?:T[\d:.]+Z)?|\b(?=[a-f]*\d)[0-9a-f]{7,64}\b| +)")


@dataclass
class Command:
    place: str
    text: str
    comment: str = ""
    needs: str | None = None
    exit: int | None = None
    inline: bool = False
    shown: list[str] = field(default_factory=list)

    @property
    def is_synopsis(self):
        return bool(re.search(r"(?:^| )\[[^ ]|\.\.\.", re.sub(r'"[^"]*"', "", self.text)))


def need_in(comment):
    """Fails on a mark that is none of NEEDS, since nothing would count it."""
    if not (found := re.search(r"\bneeds (.*)", comment)):
        return None
    kinds = [kind for kind in NEEDS if found[1].startswith(kind)]
    assert kinds, f"'# {comment}': a command may need only {', '.join(NEEDS)}"
    return kinds[0]


def pattern_of(line):
    """Ids, digests and times differ from run to run, and `...` is any text."""

    def loosened(part):
        if part == "...":
            return ".*"
        return " *" if part.isspace() else r"[\dTZ:.-]+" if "-" in part else f"[0-9a-f]{{{len(part)}}}"

    parts = VARYING.split(line.strip())
    return re.compile("".join(loosened(part) if at % 2 else re.escape(part) for at, part in enumerate(parts)))


def first_missing(shown, printed):
    """The first line shown that was not printed, in that order; or None."""
    lines = (line.strip() for line in printed.splitlines())
    wanted = (line for line in shown if line.strip() not in ("", "..."))
    return next((line for line in wanted if not any(map(pattern_of(line).fullmatch, lines))), None)


def commands_in(block, name, first_line):
    lines = enumerate(textwrap.dedent(block).splitlines(), first_line)
    prompted = any(PROMPT.match(line) for line in textwrap.dedent(block).splitlines())
    commands, needs = [], None
    for number, line in lines:
        prompt = PROMPT.match(line)
        if line.startswith("#"):
            needs = need_in(line) or needs
        elif prompt or (line.strip() and not prompted):
            whole = line[prompt.end() if prompt else 0 :]
            while whole.endswith("\\"):
                whole += "\n" + next(lines)[1]
            parts = COMMENT.fullmatch(whole)
            text, comment = (parts[1].strip(), (parts[2] or "").strip()) if parts else (whole, "")
            code = re.search(r"\bexits? (\d+)", comment)
            if text == "echo $?":
                commands[-1].exit = int(next(lines)[1])
            else:
                commands.append(Command(f"{name}:{number}", text, comment, need_in(comment) or needs))
                commands[-1].exit = code and int(code[1])
        elif commands:
            commands[-1].shown.append(line)
    return commands


class Page:
    def __init__(self, name, text):
        self.name, self.text = name, text
        self.prose = BLOCK.sub(lambda block: re.sub(r"[^\n]", " ", block[0]), text)

    @classmethod
    def read(cls, path):
        return cls(str(path.relative_to(ROOT)), path.read_text())

    def line_of(self, position):
        return self.text.count("\n", 0, position) + 1

    def spans(self):
        """(line, text) of each code span outside the blocks."""
        found = re.finditer(r"`([^`]+)`", self.prose)
        return [(self.line_of(span.start()), " ".join(span[1].replace(r"\|", "|").split())) for span in found]

    def fenced(self, language):
        return [block["fenced"] for block in BLOCK.finditer(self.text) if block["language"] == language]

    def commands(self):
        """Those of the blocks in their order, and then the spans that run something of ours."""
        commands = []
        for block in BLOCK.finditer(self.text):
            part = "indented" if block["indented"] else "fenced"
            if block["language"] in (None, "", "sh", "bash", "shell", "console"):
                commands += commands_in(block[part], self.name, self.line_of(block.start(part)))
        inline = {
            text: line for line, text in reversed(self.spans()) if OURS.match(text) and not OPTION.fullmatch(text)
        }
        return commands + [Command(f"{self.name}:{inline[text]}", text, inline=True) for text in reversed(inline)]

    def links(self):
        plain = re.sub(r"`[^`]+`", lambda span: re.sub(r"[^\n]", "x", span[0]), self.prose)
        return [(self.line_of(link.start()), link[1]) for link in re.finditer(r"\]\(([^)\s]+)\)", plain)]

    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
