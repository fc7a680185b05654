"""From a metricSource and a query to a call."""

from urllib.parse import urlencode

from webhook.api.check import MetricSource
from webhook.endpoints import Call, HttpClient
from webhook.endpoints.call import is_header_name, is_header_value, parse_server
from webhook.kube.errors import ReadError, Unreachable
from webhook.meta.urls import parse_url
from webhook.prometheus import answers

_QUERY_PATH = "/api/v1/query"


class PrometheusClient(HttpClient):
    def query(self, source: MetricSource, name: str, promql: str, timeout: float) -> list[float]:
        """The value of each series: one for a scalar, none for an empty vector. NaN is passed on.

        `name` is for the offline stand-in, which looks values up by it.
        """
        call = _call(source, promql)
        answer = self.send(call, timeout)
        # A header in the policy may be a credential too, whole or after a word such as `Bearer`.
        written = [value.strip() for value in source.headers.values()]
        credentials = [*answer.credentials, *written, *(value.rpartition(" ")[2] for value in written)]
        try:
            return answers.series_in(answer.status, answer.body or b"", credentials)
        except answers.AnswerError as error:
            failure = Unreachable if answer.status in answers.UNAVAILABLE else ReadError
            raise failure(f"{call.server} {error}") from None


def _call(source: MetricSource, query: str) -> Call:
    try:
        url = parse_server(source.url)
    except ValueError as error:
        raise ReadError(f"metricSource.url {error}") from None
    for name, value in source.headers.items():
        if not is_header_name(name):
            raise ReadError("a name in metricSource.headers is not a valid header name")
        if not is_header_value(value):
            raise ReadError(f"the value of the header {name} must be one line of ASCII")
    path, _, path_parameters = (source.path or _QUERY_PATH).partition("?")
    path = f"{(url.path or '').rstrip('/')}/{path.lstrip('/')}"
    parameters = "&".join(filter(None, (urlencode({"query": query}, errors="replace"), url.query, path_parameters)))
    url = parse_url(url._replace(path=path, query=parameters, fragment=None).url)  # again, to escape `path`
    return Call(
        server=f"Prometheus at {url.netloc}",
        origin=url,
        target=url.request_uri,
        headers=source.headers,
        secret_ref=source.secret_ref,
        ca_bundle=source.ca_bundle,
    )
