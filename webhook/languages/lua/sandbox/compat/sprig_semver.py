"""sprig's semverCompare, with the constraint language that Helm users know."""

import re
from itertools import takewhile

from webhook.languages.semver import Version, parse

from .values import Functions, ReturnedError

_PART = r"(?:\d+|[xX*])"
_SUFFIXES = r"(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?"
_RANGE = re.compile(r"(?<=\S)\s+-\s+")
_TERM = re.compile(rf"\s*(!=|[<>]=|=[<>]|~>|[=<>~^]?)\s*v?({_PART}(?:\.{_PART}){{0,2}})({_SUFFIXES})(?:\s*,|\s|$)")
_VERSION = re.compile(rf"v?(\d+(?:\.\d+){{0,2}})({_SUFFIXES})")
_SPELLINGS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


def _version(numbers: list[str], suffixes: str) -> Version:
    return parse(".".join([*numbers, "0", "0", "0"][:3]) + suffixes, normalize=True)


def _holds(operator: str, pattern: str, suffixes: str, version: Version) -> bool:
    numbers = list(takewhile(str.isdigit, pattern.split(".")))
    bound, stated = _version(numbers, suffixes), len(numbers)
    exact = stated == 3
    if operator == "!=" and exact:
        return version != bound
    if version.prerelease and not bound.prerelease:  # only a constraint that names a prerelease admits one
        return False

    ours, theirs = (version.major, version.minor, version.patch), (bound.major, bound.minor, bound.patch)

    def within(parts: int) -> bool:
        return version >= bound and ours[:parts] == theirs[:parts]

    above = version > bound if exact or not stated else ours[:stated] > theirs[:stated]
    first_nonzero = next((place for place, number in enumerate(theirs, 1) if number), 3)
    return {
        "=": version == bound if exact else within(stated),
        "!=": not within(stated),
        ">": above,
        ">=": version >= bound,
        "<": version < bound,
        "<=": not above,
        "~": within(0 if exact and not any(theirs) else min(stated, 2)),
        "^": within(min(stated, first_nonzero)),
    }[operator]


def _all_hold(terms: str, version: Version) -> bool:
    """Reads every term, so that a typo is reported whatever the version."""
    # A range `1.2 - 1.4` becomes the two terms `>=1.2 <=1.4`.
    *before_ranges, rest = _RANGE.split(terms.strip())
    terms = " <=".join([*(re.sub(r"[^\s,]+$", r">=\g<0>", part) for part in before_ranges), rest])
    results: list[bool] = []
    at = 0
    while at < len(terms) or not results:
        term = _TERM.match(terms, at)
        if term is None:
            raise ValueError
        results.append(_holds(_SPELLINGS.get(term[1], term[1]), term[2], term[3], version))
        at = term.end()
    return all(results)


def _compare(constraint: str, text: str) -> bool:
    try:
        parts = _VERSION.fullmatch(text)
        if parts is None:
            raise ValueError
        version = _version(parts[1].split("."), parts[2])
    except ValueError:
        raise ReturnedError("invalid semantic version") from None
    try:
        results = [_all_hold(terms, version) for terms in constraint.split("||")]
    except ValueError:
        raise ReturnedError("invalid version constraint") from None
    return any(results)


FUNCTIONS: Functions = {"semverCompare": ("ss", _compare)}
