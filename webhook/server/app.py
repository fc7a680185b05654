"""The Flask app: check the caller, parse the review, and answer it. Every review takes this one path."""

import logging
import select
import ssl
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import flask
from flask.sessions import NullSession, SessionInterface
from werkzeug.exceptions import HTTPException
from werkzeug.routing import MapAdapter

from webhook.admission import routes
from webhook.admission.decision import Verdict
from webhook.api.reference import PolicyRef
from webhook.kube.errors import ApiError
from webhook.kube.resources import RESULTS
from webhook.meta.objects import kind_of, own_namespace
from webhook.policy.request import Request
from webhook.reporting import metrics
from webhook.server import review
from webhook.server.answer import NOTHING_CHANGED, Answer, encode
from webhook.server.authors import note_author
from webhook.server.handler import WebhookCall
from webhook.server.validation import Validator
from webhook.server.webhook import WebhookServer

log = logging.getLogger(__name__)

_MAX_DISCARDED_MIB = 64
_FIND_WITHIN = 5
_CANARY = Answer(Verdict.DENY, routes.CANARY_ANSWER)
_HANGUP = getattr(select, "POLLRDHUP", select.POLLHUP)

reviews = flask.Blueprint("reviews", __name__)


class _App(flask.Flask):
    def create_url_adapter(self, request: flask.Request | None) -> MapAdapter | None:
        """Routes by path and method alone. Flask would also parse the host, which no route uses."""
        return None if request is None else self.url_map.bind("", path_info=request.path, default_method=request.method)

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """No view is async. Flask would ask again on every call."""
        return func


class _NoSessions(SessionInterface):
    """Flask would make an empty session for each request."""

    _NONE = NullSession()

    def open_session(self, app: flask.Flask, request: flask.Request) -> NullSession:
        return self._NONE


def create_app(server: WebhookServer) -> flask.Flask:
    app = _App(__name__, static_folder=None)
    app.extensions["holdfast"] = server
    app.session_interface = _NoSessions()
    app.register_blueprint(reviews)
    app.add_url_rule(routes.READY, view_func=ready)
    app.register_error_handler(HTTPException, no_such_route)
    return app


@reviews.before_request
def check_caller() -> flask.Response | None:
    """Only the API server may send a review, because a forged one could start a Job."""
    token = (flask.request.view_args or {}).pop("token")
    server = _server()
    if problem := _why_not_the_api_server(server, token):
        return _refuse("Unauthorized", HTTPStatus.FORBIDDEN, problem)
    if problem := server.why_not_loaded():
        return _refuse("NotLoaded", HTTPStatus.SERVICE_UNAVAILABLE, problem)
    return None


@reviews.post(routes.GATE)
@reviews.post(routes.OTHER_VERSION)
@reviews.post(routes.NAMESPACED_GATE)
@reviews.post(routes.NAMESPACED_OTHER_VERSION)
def gate(*, policy: str, uid: str, generation: int, namespace: str = "", version: str = "") -> flask.Response:
    request = _read_review()
    if namespace and _is_gates_canary(request):
        return _respond(request.uid, _CANARY)
    return _respond(request.uid, _answer(request, PolicyRef(policy, namespace), uid, generation, version=version))


@reviews.post(routes.SHARED_GATE)
@reviews.post(routes.SHARED_OTHER_VERSION)
def shared_gate(marks: str, version: str = "") -> flask.Response:
    request = _read_review()
    if _is_gates_canary(request):
        return _respond(request.uid, _CANARY)
    namespace = own_namespace(request.target)
    try:
        found = _server().policies.marked_gate(namespace, marks.split("/"), min(_FIND_WITHIN, _timeout() / 4))
    except ApiError as error:
        message = f"Holdfast cannot read the Gates of namespace {namespace}: {error}. {NOTHING_CHANGED}"
        return _respond(request.uid, Answer(Verdict.WAIT, message, retry_after=_FIND_WITHIN))
    if found is None:  # it has been deleted
        return _respond(request.uid, Answer(Verdict.ADMIT))
    return _respond(request.uid, _answer(request, found.ref, found.stamp, found.generation, version=version))


@reviews.post(routes.DELETE_POLICY)
def delete_policy() -> flask.Response:
    request = _read_review()
    return _respond(request.uid, _server().deletions.review_policy(request, _timeout(), _client_gone))


@reviews.post(routes.DELETE_DEFINITION)
def delete_definition(policy: str) -> flask.Response:
    request = _read_review()
    answer = _server().deletions.review_definition(PolicyRef(policy), request, _timeout(), _client_gone)
    return _respond(request.uid, answer)


@reviews.post(routes.VALIDATE)
def validate() -> flask.Response:
    request, server = _read_review(), _server()
    return _respond(request.uid, Validator(server.settings, server.client, server.policies).review(request, _timeout()))


@reviews.post(routes.AUTHOR)
def author() -> flask.Response:
    request = _read_review()
    return _respond(request.uid, note_author(request, _server().notes))


@reviews.post(routes.CANARY)
def canary() -> flask.Response:
    return _respond(_read_review().uid, _CANARY)


@reviews.errorhandler(review.BadReviewError)
def bad_review(error: review.BadReviewError) -> flask.Response:
    if error.uid is None:
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if _declared_too_large() else HTTPStatus.BAD_REQUEST
        return _refuse("Malformed", status, str(error))
    metrics.refused_reviews.labels("Malformed").inc()
    return _respond(error.uid, Answer(Verdict.DENY, f"Holdfast cannot judge this request: {error}"))


@reviews.errorhandler(Exception)
def internal_error(error: Exception) -> flask.Response:
    """Denies, because `failurePolicy: Ignore` would admit a request that got an HTTP 500."""
    uid = flask.g.get("review_uid")
    if uid is None:  # the body could not be read, so there is no review to answer
        return _refuse("Malformed", HTTPStatus.BAD_REQUEST, f"the review could not be read: {type(error).__name__}")
    log.error("a review failed", exc_info=error, extra={"fields": {"uid": uid}})
    metrics.refused_reviews.labels("InternalError").inc()
    message = f"Holdfast failed while judging this request, so its gate stays shut. Its log has {uid}"
    return _respond(uid, Answer(Verdict.DENY, message))


def ready() -> flask.Response:
    problem = _server().why_not_loaded()
    return _text(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, problem or "ok")


def no_such_route(error: HTTPException) -> flask.Response:
    return _text(error.code or HTTPStatus.BAD_REQUEST, error.name)


def _server() -> WebhookServer:
    server: WebhookServer = flask.current_app.extensions["holdfast"]
    return server


def _connection() -> ssl.SSLSocket:
    connection: ssl.SSLSocket = flask.request.environ["gunicorn.socket"]
    return connection


def _why_not_the_api_server(server: WebhookServer, token: str) -> str | None:
    if server.settings.client_ca:
        certificate = _connection().getpeercert()
        if not certificate:
            return "a client certificate is required"
        subject = [pair for part in certificate["subject"] for pair in part]
        if server.settings.client_name and ("commonName", server.settings.client_name) not in subject:
            return "the client certificate has the wrong name"
    return None if server.tokens.accepts(token) else "the token in the path is wrong"


def _client_gone() -> bool:
    poller = select.poll()
    poller.register(_connection(), _HANGUP)
    return bool(poller.poll(0))


def _timeout() -> int:
    return review.timeout_in(flask.request.query_string)


def _is_gates_canary(request: Request) -> bool:
    """A Gate's canary shares its webhook."""
    return kind_of(request.target) == RESULTS.group_kind


def _answer(request: Request, policy: PolicyRef, uid: str, generation: int, *, version: str) -> Answer:
    """`version` is set if the request is not in the version that the policy is registered for."""
    server = _server()
    call = WebhookCall(
        request=request,
        policy=policy,
        policy_uid=uid,
        generation=generation,
        timeout=_timeout(),
        client_gone=_client_gone,
    )
    return (server.versions.answer(call, version) if version else None) or server.handler.review(call)


def _read_review() -> Request:
    """Raises BadReviewError."""
    stream, too_large = flask.request.input_stream, _declared_too_large()
    # Of a review that is too large, only the start is kept. It has the uid that a denial needs.
    body: bytes = stream.read(512 if too_large else review.MAX_BYTES + 1)
    if too_large or len(body) > review.MAX_BYTES:
        # A client that is still sending would get a reset instead of the answer.
        for _ in range(_MAX_DISCARDED_MIB):
            if not stream.read(1 << 20):
                break
        raise review.BadReviewError(f"the review is larger than {review.MAX_BYTES >> 20} MiB", body)
    request = review.parse(body)
    flask.g.review_uid = request.uid
    return request


def _declared_too_large() -> bool:
    return int(flask.request.environ.get("CONTENT_LENGTH") or 0) > review.MAX_BYTES


def _respond(uid: str, answer: Answer) -> flask.Response:
    return flask.Response(encode(uid, answer), content_type="application/json")


def _refuse(reason: str, status: int, message: str) -> flask.Response:
    """For a call that gets no AdmissionReview."""
    metrics.refused_reviews.labels(reason).inc()
    log.debug("refused a call: %s", message)
    return _text(status, message)


def _text(status: int, message: str) -> flask.Response:
    return flask.Response(f"{message}\n", status, mimetype="text/plain")
