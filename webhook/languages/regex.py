"""Regular expressions on RE2, which has Go's syntax and takes linear time. No other module imports it."""

from functools import lru_cache
from typing import Any

import re2  # type: ignore[import-untyped, unused-ignore]


class PatternError(ValueError):
    """`problem` is RE2's reason, such as `missing )`. Neither it nor the message quotes the pattern."""

    def __init__(self, problem: str) -> None:
        super().__init__("invalid regular expression")
        self.problem = problem


@lru_cache(maxsize=16)
def compile_regex(pattern: str | bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise PatternError(message.partition(":")[0]) from None
    finally:
        re2.purge()  # its own cache holds 128 patterns, of up to 8 MiB each
