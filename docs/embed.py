"""Copy published tables into a page: `python docs/embed.py PAGE`.

Each goes between `<!-- table FILE -->` and `<!-- end -->`, where FILE is relative to the page.
"""

import re
import sys
from pathlib import Path

BLOCK = re.compile(r"(<!-- table (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def embedded(page: Path) -> str:
    def block(found: re.Match[str]) -> str:
        lines = (page.parent / found[2]).read_text(encoding="utf-8").splitlines()
        rows = [re.sub(r"(-)-+|( ) +", r"\1\2", line) for line in lines if line.startswith("|")]
        return "\n".join([found[1], *rows, "", found[3]])

    return BLOCK.sub(block, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(embedded(Path(sys.argv[1])), encoding="utf-8")
