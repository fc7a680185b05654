"""Prints a Job's log: from its Pod if the user may read that, and otherwise what the run has kept of it."""

from collections import deque

from webhook.api.run import CheckStatus, GateRun, JobRecord, Result
from webhook.checks.job.excerpt import LOG_IS_GONE
from webhook.checks.job.outcome import ContainerResult, deciding_container, plain_log
from webhook.cli import targets, terminal
from webhook.cli.commands.logs.choosing import with_jobs
from webhook.cli.commands.logs.clusters import logs_of, print_log
from webhook.cli.describe import title
from webhook.cli.results import PUBLISHED_WITHIN
from webhook.cli.session import CommandError, Session
from webhook.cli.terminal import QUIET, line
from webhook.kube.client import TIMEOUT
from webhook.kube.errors import ApiError
from webhook.kube.resources import PODS
from webhook.meta.clock import Deadline
from webhook.meta.objects import name_of

_POLL_SECONDS = 0.5
# A Job may print nothing for as long as a check may take.
_SILENCE_WHILE_FOLLOWING = 24 * 3600.0
_REMEMBERED_LINES = 1000


class LogPrinter:
    """Only the log goes to stdout. The line that says whose log it is goes to stderr."""

    def __init__(self, session: Session, run: GateRun, check: str | None) -> None:
        self._session = session
        self._run = run
        self._check = check
        self._forbidden: set[str] = set()
        """The namespaces in which the user may not read logs."""
        self._said = ""
        self._streamed: set[tuple[str, str]] = set()
        """Each Pod and container whose log has been printed."""
        self._last_lines: deque[str] = deque(maxlen=_REMEMBERED_LINES)
        self._clusters_printed: set[tuple[str, str]] = set()
        """Each check and cluster whose log has been printed."""

    def print_once(self) -> None:
        """Tries for a moment, because a Job may be starting, or be gone before its result is published."""
        deadline = Deadline.after(PUBLISHED_WITHIN)
        while True:
            for status in with_jobs(self._run, self._check)[-1:]:
                if self._print_live(status, follow=False) or self._print_kept(status):
                    return
            if self._has_ended() or deadline.passed:
                raise CommandError(self._why_no_log())
            self._look_again()

    def follow(self) -> None:
        """From the latest Job, through each later container, try and check."""
        done = {status.name for status in with_jobs(self._run, self._check)[:-1]}
        printed = False
        while True:
            for status in with_jobs(self._run, self._check):
                if status.name not in done:
                    printed |= self._print_live(status, follow=True)
                    if status.result.final:
                        printed |= self._has_missed(status) and self._print_kept(status)
                        done.add(status.name)
                        self._last_lines.clear()
            if self._has_ended():
                break
            if self._forbidden:
                self._say(f"Waiting for the result: {self._may_not_read()}")
            elif not printed:
                self._say(f"Waiting: {self._run.status.message or 'the controller has not started the run'}")
            self._look_again()
        if not printed:
            raise CommandError(self._why_no_log())

    def _has_ended(self) -> bool:
        named = [status for status in self._run.check_statuses if status.name == self._check]
        return (named[0] if named else self._run.status).result.final

    def _look_again(self) -> None:
        terminal.pause(_POLL_SECONDS)
        try:
            self._run = targets.read_run(self._session, self._run.name, self._run.spec.target.own_namespace)
        except ApiError as error:
            if not error.transient:
                raise

    def _has_missed(self, status: CheckStatus) -> bool:
        """Whether the end of the log was not streamed. A container can come and go between two polls."""
        return not self._last_lines or bool(status.log and status.log.splitlines()[-1].strip() not in self._last_lines)

    def _print_kept(self, status: CheckStatus) -> bool:
        if kept := status.log or status.log_tail:
            self._introduce(status, "as kept in the run" if status.log else "only its end is kept")
            terminal.show_text(kept)
        return bool(kept)

    def _print_clusters(self, status: CheckStatus, *, follow: bool) -> bool:
        """To follow several at once, each one's log is printed when its Job ends."""
        due = [entry for entry in status.clusters if entry.result.final or not follow]
        logs = logs_of([it for it in due if (status.name, it.name) not in self._clusters_printed], self._session)
        for cluster, log in logs:
            self._introduce(status, f"cluster {cluster}")
            self._clusters_printed.add((status.name, cluster))
            print_log(cluster, log)
        return bool(logs)

    def _print_live(self, status: CheckStatus, *, follow: bool) -> bool:
        if status.clusters:
            return self._print_clusters(status, follow=follow)
        job, printed = status.job, False
        if job is None or not job.uid or job.state == "Deleted" or job.namespace in self._forbidden:
            return False
        try:
            if (source := self._next_container(job, passed=status.result is Result.PASSED)) is None:
                return False
            path = PODS.path(job.namespace, source.pod, "log")
            query = {"container": source.container, "follow": follow and "true"}
            with self._session.client.stream(path, query, _SILENCE_WHILE_FOLLOWING if follow else TIMEOUT) as stream:
                for row in (raw.decode(errors="replace") for raw in stream):
                    if not printed:
                        if row.startswith(LOG_IS_GONE):
                            return False
                        self._introduce(status, f"Pod {job.namespace}/{source.pod}, container {source.container}")
                        self._streamed.add((source.pod, source.container))
                    terminal.show_text(row)
                    self._last_lines.extend(map(str.strip, plain_log(row).splitlines()))
                    printed = True
        except ApiError as error:
            if printed:
                raise CommandError(f"the log broke off: {error}") from None
            if error.forbidden:  # otherwise the Pod is starting or going, which the check's message tells
                self._forbidden.add(job.namespace)
        return printed

    def _next_container(self, job: JobRecord, *, passed: bool) -> ContainerResult | None:
        """Once one of a Pod's own containers has been printed, its sidecars have nothing to add."""
        pods = [
            pod
            for pod in self._session.client.list(PODS, job.namespace, labels=job.pod_selector)
            if self._streamed.isdisjoint((name_of(pod), container["name"]) for container in pod["spec"]["containers"])
        ]
        source = deciding_container(pods, passed=passed)
        return source if source and (source.pod, source.container) not in self._streamed else None

    def _introduce(self, status: CheckStatus, source: str) -> None:
        spec = self._run.spec
        about = f"{title(spec.target, spec.phase, spec.policy)}, check {status.name}"
        self._say(f"{about} (run {self._run.name}, {source})")

    def _say(self, text: str) -> None:
        if text != self._said:
            terminal.show([line((text, QUIET))], stderr=True)
        self._said = text

    def _may_not_read(self) -> str:
        return f"you may not read Pods' logs in namespace {', '.join(sorted(self._forbidden))}"

    def _why_no_log(self) -> str:
        run, started = self._run, with_jobs(self._run, self._check)
        if not started:
            what = f"check {self._check} of run {run.name}" if self._check else f"run {run.name}"
            return f"{what} has started no Job, so there is no log: {run.status.message or run.status.result}"
        status = started[-1]
        about = f"check {status.name} of run {run.name}"
        if not status.result.final:
            why = self._may_not_read() if self._forbidden else status.message
            return f"{about} has no log to show yet: {why}. To wait for it, add --follow"
        if self._session.reads_results:
            return (
                f"{about} is {status.result}, and its result has no log. That is kept only of a failed Job that "
                "printed something, where the policy's showLogs allows. An admin can see more"
            )
        return f"{about} is {status.result}, and its Job left no log"
