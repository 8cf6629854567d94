"""Takes the units of work to do. CPython generates only a trampoline for each function, so each part is all calls."""

import sys
from collections.abc import Callable


def calling(x: int) -> int:
    return x


def recursing(depth: int) -> int:
    return depth and recursing(depth - 1)


def compile_anew() -> Callable[[int], int]:
    """Gives code that becomes garbage."""
    names: dict[str, Callable[[int], int]] = {}
    exec("def fleeting(x): return x", names)
    return names["fleeting"]


work = int(sys.argv[1])
print(sum(map(calling, range(work * 12_000_000))))
print(sum(recursing(200) for _ in range(work * 10_000)))
print(sum(sum(map(compile_anew(), range(100_000))) for _ in range(work * 10)))
