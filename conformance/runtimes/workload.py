"""Takes the units of work to do. CPython generates only a trampoline for each function, so each part is all calls."""

import sys
from collections.abc import Callable
from itertools import repeat


def recursing(depth: int) -> int:
    return depth and recursing(depth - 1)


def compile_anew() -> Callable[[int], int]:
    """Gives code that becomes garbage."""
    names: dict[str, Callable[[int], int]] = {}
    exec("def fleeting(x): return x", names)
    return names["fleeting"]


work = int(sys.argv[1])
# Some CPUs are interrupted in the trampoline of a shallow call, and others only in that of a deep one.
print(sum(map(recursing, repeat(0, work * 6_000_000))))
print(sum(recursing(200) for _ in range(work * 25_000)))
print(sum(sum(map(compile_anew(), range(100_000))) for _ in range(work * 10)))
