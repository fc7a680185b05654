"""Which of a check's fields go together. A field that would be silently ignored is a problem."""

from collections.abc import Iterable
from datetime import timedelta

from webhook.api.check import Check
from webhook.api.run import Phase
from webhook.checks.location import Location
from webhook.languages.cel import TreeTemplate
from webhook.meta.objects import Json
from webhook.meta.times import format_duration

MAX_TIMEOUT = timedelta(hours=24)
KIND_PATTERN = r"[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?"
FLEET_FIELDS = ("clusters", "clusterSelector", "maxParallel")
_COMMON = {"name", "featureID", "when", "cascade", "waitForHealthy"}


def written_fields(check: Check) -> Json:
    return check.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def check_common_fields(check: Check, phase: Phase, location: Location) -> None:
    refuse_templates({"name": check.name}, location)
    if not check.cascade and not phase.deletes:
        location.at("cascade").report("applies only to delete checks")
    if not check.wait_for_healthy and phase is not Phase.POST_DEPLOY:
        location.at("waitForHealthy").report("applies only to validateHealths")
    if "maxParallel" in written_fields(check):
        if not check.has_clusters:
            location.at("maxParallel").report("needs clusters or clusterSelector")
        elif check.kind:
            location.at("maxParallel").warn("has no effect on a selection, which reads all of its clusters at once")


def refuse_other_fields(check: Check, field: str, phase: Phase, location: Location, also: Iterable[str] = ()) -> None:
    """For a kind whose settings are all under one field, but for those in `also`."""
    # After a deploy, every kind waits for its target to be Healthy.
    allowed = {*_COMMON, field, *also, *(["statusOptional"] if phase is Phase.POST_DEPLOY else ())}
    for name in sorted(written_fields(check).keys() - allowed):
        hint = f"its bound is {field}.timeout" if name == "timeout" else "put it in a check of its own"
        location.at(name).report(f"cannot be combined with {field}; {hint}")


def check_duration(duration: timedelta, location: Location, longest: timedelta = MAX_TIMEOUT) -> bool:
    """Returns whether it is in range, and reports it if not."""
    if not (in_range := timedelta(seconds=1) <= duration <= longest):
        location.report(f"must be between 1s and {format_duration(longest)}")
    return in_range


def object_name(text: str) -> str:
    """The API server's own rule for any name that is a segment of a URL. Raises ValueError."""
    if text in (".", "..") or "/" in text or "%" in text or len(text) > 253:
        raise ValueError(f"{text[:80]!r} is not an object's name")
    return text


def refuse_templates(value: object, location: Location) -> None:
    location.compile(TreeTemplate, value, (), lambda _: None)


def refuse_repeats(names: list[str], location: Location) -> None:
    for index, name in enumerate(names):
        if name in names[:index]:
            location.at(index, "name").report(f"{name!r} is already used in this list")
