"""The fenced blocks of the README and of the manual's pages."""

import re
from pathlib import Path
from typing import NamedTuple

FENCE = re.compile(r"^(?:<!-- tested by ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    tested_by: str
    language: str
    body: str

    def script(self) -> str:
        if self.language == "console":
            return "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", self.body, re.MULTILINE))
        return self.body if self.language in ("sh", "bash") else ""


def blocks_of(page: Path) -> list[Block]:
    return [Block(*found) for found in FENCE.findall(page.read_text())]
