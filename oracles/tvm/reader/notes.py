"""What the reader tells the user, and the names that it makes up."""

import re


class ReportError(Exception):
    """Something on this line of the report that a case cannot state."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


# The ways in which the case differs from the report, with their lines.
Changes = set[tuple[int, str]]


class Names:
    """Hands out names that are distinct, and legal in a case."""

    def __init__(self, *taken: str) -> None:
        self.taken = {"if", "then", "else", "and", "or", "not", "where", "from", "acc", "root", *taken}

    def claim(self, wanted: str) -> str:
        name = stem = re.sub(r"^(?=\d|$)|\W", "_", wanted, flags=re.ASCII)
        number = 0
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name
