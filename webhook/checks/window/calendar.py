"""What a window's entries come to together: whether it is open, and when it next is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from webhook.api.window import Window
from webhook.checks.location import Location
from webhook.checks.window.entries import Entry, Span, compile_entry
from webhook.checks.window.zones import zone_named

# Entries can cover each other for ever, and a request waits for the search. A step is one span, or a month
# that is looked through for it.
_MAX_STEPS = 1000
_MONTH = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: tzinfo
    allow: Sequence[Entry]
    deny: Sequence[Entry]

    def denying(self, time: datetime) -> list[Entry]:
        return [entry for entry in self.deny if _begun(entry.first_ending_after(time), time)]

    def is_open(self, time: datetime) -> bool:
        allowed = not self.allow or any(_begun(entry.first_ending_after(time), time) for entry in self.allow)
        return allowed and not self.denying(time)

    def has_ended(self, time: datetime) -> bool:
        return bool(self.allow) and not any(entry.first_ending_after(time) for entry in self.allow)

    def may_shut(self, start: datetime, end: datetime) -> bool:
        """False only if it is open all that time. One entry that takes over from another counts as shutting."""
        allowed = not self.allow or any(_begun(entry.first_ending_after(end), start) for entry in self.allow)
        return not allowed or any(_begun(entry.first_ending_after(start), end) for entry in self.deny)

    def next_opening(self, time: datetime) -> datetime | None:
        """The first moment from `time` on at which it is open, or None if there is none in sight."""
        steps = 0
        spans = {entry: entry.first_ending_after(time) for entry in (*self.allow, *self.deny)}
        while steps <= _MAX_STEPS:
            starts = [span.start for entry in self.allow if (span := spans[entry])]
            if self.allow and not starts:
                return None
            ends = [span.end for entry in self.deny if (span := spans[entry]) and span.start <= time]
            if (later := max(time, min(starts, default=time), *ends)) == time:
                return time
            time = later
            for entry in [entry for entry, span in spans.items() if span and span.end <= time]:
                spans[entry] = span = entry.first_ending_after(time)
                steps += 1 + (max(0, (span.start - time) // _MONTH) if span else 0)
        return None


def compile_calendar(window: Window, location: Location) -> Calendar:
    zone = location.at("timeZone").compile(zone_named, window.time_zone) or UTC
    if not (window.allow or window.deny):
        location.warn("has no entry in allow or deny, so it is always open")
    allow = [compile_entry(entry, zone, location.at("allow", index)) for index, entry in enumerate(window.allow)]
    deny = [compile_entry(entry, zone, location.at("deny", index)) for index, entry in enumerate(window.deny)]
    return Calendar(zone, list(filter(None, allow)), list(filter(None, deny)))


def _begun(span: Span | None, time: datetime) -> bool:
    return span is not None and span.start <= time
