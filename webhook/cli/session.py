"""One user's connection to one cluster, and the flags that chose it."""

import logging
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import typer
from pydantic import ValidationError

from webhook.api import names
from webhook.api.result import GateResult
from webhook.api.run import GateRun
from webhook.cli.options import ASK_FOR_A_ROLE, give_up, talking_to_cluster
from webhook.cli.results import as_run, is_published
from webhook.kube.config import connect
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError
from webhook.kube.resources import LEASES, OWN_USER_REVIEWS, RESULTS, RUNS, Resource
from webhook.meta.objects import Json, dig
from webhook.meta.text import printable

# The Lease is dated by the controller's clock, and read by the user's.
_CLOCK_SKEW = timedelta(seconds=30)
_PIPE_CLOSED = 141  # what a shell reports for SIGPIPE


class CommandError(Exception):
    """The command cannot do what was asked. The message says what to do instead."""


class Session:
    def __init__(
        self,
        kubeconfig: str | None,
        context: str | None,
        *,
        as_user: str | None = None,
        as_groups: Sequence[str] | None = None,
        namespace: str | None = None,
        system_namespace: str = names.SYSTEM_NAMESPACE,
    ) -> None:
        self.client = connect(kubeconfig, context, as_user=as_user, as_groups=as_groups or ())
        self.discovery = Discovery(self.client)
        self.namespace = namespace or None
        self.system_namespace = system_namespace
        flags = [("--kubeconfig", kubeconfig), ("--context", context), ("--as", as_user)]
        flags += [("--as-group", group) for group in as_groups or ()]
        self.flags = [word for flag, value in flags if value for word in (flag, value)]
        self._may_list: dict[tuple[Resource, str], bool] = {}

    def target_namespace(self) -> str:
        return self.namespace or self.client.namespace

    def command(self, program: str, *words: str) -> str:
        """A command to paste. The flags that chose the cluster come first, so that a cut-off copy still has them."""
        return shlex.join([program, *self.flags, *words])

    def name_cluster(self) -> None:
        """After a change, says where it was made. On stderr, because scripts read stdout."""
        client = self.client
        details = [f"context {client.context}"] if client.context else []
        details += [f"as {client.impersonation.user}"] if client.impersonation else []
        typer.echo(printable(f"Cluster: {client.host}" + (f" ({', '.join(details)})" if details else "")), err=True)

    def own_user(self) -> Json:
        """The API server is asked, because a kubeconfig does not say who its user is."""
        user = dig(self.client.create(OWN_USER_REVIEWS, {}), "status", "userInfo", default={})
        return {"username": user.get("username", ""), "groups": user.get("groups", [])}

    def may_list(self, resource: Resource, namespace: str = "") -> bool:
        """False also for a kind that the cluster's older Holdfast does not have."""
        if (resource, namespace) not in self._may_list:
            self._may_list[resource, namespace] = self._why_not_listed(resource, namespace) is None
        return self._may_list[resource, namespace]

    @cached_property
    def reads_results(self) -> bool:
        """Whether the user has only a namespace's GateResults to go by, and no runs, GatePolicies or waivers."""
        refusal = self._why_not_listed(RUNS, "")
        if refusal and refusal.not_found:
            raise refusal
        return refusal is not None

    def runs(self, namespace: str | None, labels: str = "") -> list[GateRun]:
        """Oldest first. Whoever reads only results gets those of `namespace`. Anyone else gets every namespace's."""
        if self.reads_results:
            return [as_run(result) for result in self.results(namespace, labels=labels)]
        return oldest_first([GateRun.model_validate(run) for run in self.client.list(RUNS, labels=labels)])

    def results(self, namespace: str | None, *, labels: str = "", name: str = "") -> list[GateResult]:
        """Oldest first. None stands for every namespace."""
        if namespace == "":
            raise CommandError(
                f"what is in no namespace has no GateResults, and you may not read runs. {ASK_FOR_A_ROLE}"
            )
        try:
            found = self.client.list(RESULTS, namespace or "", labels=labels, fields=name and f"metadata.name={name}")
        except ApiError as error:
            if error.not_permitted:
                raise CommandError(f"{error}. Name a namespace that you may view with -n. {ASK_FOR_A_ROLE}") from None
            raise
        published = filter(is_published, map(GateResult.model_validate, found))
        return sorted(published, key=lambda result: (result.status.asked_at, result.spec.attempt))

    def controller_running(self, now: datetime) -> bool | None:
        """None if this user cannot tell."""
        with suppress(ApiError):
            if lease := self.client.get(LEASES, self.system_namespace, names.CONTROLLER):
                return _is_held(lease, now)
        return None

    def _why_not_listed(self, resource: Resource, namespace: str) -> ApiError | None:
        try:
            self.client.request("GET", resource.path(namespace), query={"limit": 1})
        except ApiError as error:
            if error.impersonation_refused or not (error.forbidden or error.not_found):
                raise
            return error
        return None


@contextmanager
def open_session(kubeconfig: str | None, context: str | None, **flags: Any) -> Iterator[Session]:
    """Whatever goes wrong inside it ends the command with one line."""
    logging.disable()  # the watches and the Kubernetes library would write into the output
    try:
        with talking_to_cluster():
            yield Session(kubeconfig, context, **flags)
    except CommandError as error:
        give_up(printable(str(error)).replace("\n", " "))
    except ValidationError as error:
        give_up(f"cannot read a {error.title} in the cluster. Use the version of holdfast that runs there")
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # or Python complains as it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise typer.Exit(_PIPE_CLOSED) from None


def oldest_first(runs: Sequence[GateRun]) -> list[GateRun]:
    return sorted(runs, key=lambda run: (run.spec.asked_at, run.spec.attempt))


def nearest(word: str, known: Sequence[str]) -> str:
    """The end of a sentence about a name that does not exist."""
    if close := get_close_matches(word, known, n=1):
        return f". Did you mean {close[0]}?"
    listed = ", ".join(sorted(set(known))[:10]) + (", ..." if len(set(known)) > 10 else "")
    return f". There are: {listed}" if known else ""


def _is_held(lease: Json, now: datetime) -> bool:
    spec = dig(lease, "spec", default={})
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return False
    lasts = timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return now < datetime.fromisoformat(spec["renewTime"]) + lasts + _CLOCK_SKEW
