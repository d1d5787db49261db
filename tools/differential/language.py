"""What the comparison needs to know of a language. Each has a module that defines LANGUAGE."""
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

CHANGE = 5  # what a reassigned parameter is XORed with


@dataclass
class Point:
    """A place to stop at, with the true values of each visit."""
    function: str
    first_line: int
    line: int | None  # None for the entry
    visits: list[dict[str, Any]]
    reassigned: list[str] = field(default_factory=list)


@dataclass
class Trial:
    """One generated program."""
    build: str  # its row in the table; it holds "-O0" if the program is not optimised
    source: str  # the name of its file
    text: str
    command: list[str]  # compiles the file into ./prog
    points: list[Point]


@dataclass
class Language:
    generate: Callable[[int], Trial]  # from a seed, which also chooses the way of building
    required_share: float  # of the scalars that gdb shows rightly
