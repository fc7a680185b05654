"""A template for a container's env value, in which the kubelet expands `$(NAME)` and turns `$$` into `$`."""

import re
from collections.abc import Collection

from webhook.languages.cel.scope import ALL
from webhook.languages.cel.template import Template

_DOLLAR = re.compile(r"\$\$|\$\([^)]*\)|(?P<unfinished>\$(?=\(|\Z))")


class EnvTemplate(Template):
    """What is filled in reaches the container verbatim. A whole `$(NAME)` in the author's own text still expands."""

    def __init__(self, text: str, names: Collection[str] = ALL) -> None:
        super().__init__(text, names)
        self._literals[:-1] = map(_escape_unfinished, self._literals[:-1])

    def _escape(self, index: int, text: str) -> str:
        return text.replace("$", "$$")


def _escape_unfinished(literal: str) -> str:
    """Escapes a last `$` or an unclosed `$(`, either of which would draw the next value into a reference."""
    return _DOLLAR.sub(lambda match: "$$" if match["unfinished"] else match[0], literal)
