"""Expressions for a ValidatingAdmissionPolicy and for Holdfast. `object` is the Deployment of `test_cel.py`."""

LANGUAGE = r"""
object.spec.replicas + 1
object.spec.replicas == 3.0
object.spec.replicas < 3.5
object.spec.replicas * 1.5
object.spec.replicas == '3'
object.spec.replicas < '3'
7 / 2
-7 % 3
1 / 0
1.0 / 0.0 > 1e308
9223372036854775807 + 1
0u - 1u
int(2.9)
int('0x10')
int('+1')
uint(-1)
double('1e3')
double('abc')
0.1 + 0.2
1000000.0
1e21
bool('true')
bool('yes')
string(b'\xff')
size('héllo')
size(bytes('héllo'))
'a' < 'B'
has(object.spec.paused)
has(object.status.missing.deeper)
object.spec.missing == null
object.spec.missing || true
object.spec.missing && false
object.spec.missing && true
object.metadata.labels['example.com/tier']
object.metadata.labels['missing']
'example.com/tier' in object.metadata.labels
object.metadata.labels.exists(key, key.startsWith('example.com/'))
object.metadata.labels.exists(key, value, value == 'web')
object.metadata.labels.transformList(key, value, key).size()
object.spec.template.spec.containers.all(c, c.image.matches('^[a-z]+:[0-9.]+$'))
object.spec.template.spec.containers.exists_one(c, has(c.resources.limits))
object.spec.template.spec.containers.existsOne(i, c, i == 0)
object.spec.template.spec.containers.map(c, c.name).join(',')
object.spec.template.spec.containers.map(c, has(c.ports), c.name).size()
object.spec.template.spec.containers[1].name
object.spec.template.spec.containers[0u].name
object.spec.template.spec.containers[0].ports[0].containerPort in [80, 443]
[0, 1].exists(n, 1 / n == 1)
[0, 1].all(n, 1 / n == 1)
{'a': 1} == {'a': 1}
type(object.spec.replicas) == int
type(object.spec) == map
oldObject == null
oldObject.spec.replicas
object.spec.?paused.orValue(false)
object.?status.?missing.deeper.orValue('none')
object.metadata.labels[?'missing'].or(optional.of('other')).value()
object.spec.?paused.value()
object.spec.?replicas.optMap(n, n + 1).orValue(0)
object.spec.?replicas.optFlatMap(n, optional.ofNonZeroValue(n - 3)).hasValue()
object.spec.template.spec.containers[?5].hasValue()
[?object.spec.?paused, ?object.spec.?replicas].size()
{?'a': object.spec.?paused}.size()
object.spec.replicas.hasValue()
[1, 2].first().value()
[].last().hasValue()
"""

STRINGS = r"""
'héllo'.charAt(1)
'hello'.charAt(5)
'hello'.charAt(6)
'héllo'.indexOf('l')
'héllo'.lastIndexOf('l', 2)
'hello'.indexOf('')
'ÉA'.lowerAscii()
'héllo'.substring(1, 3)
'hello'.substring(3, 2)
'aaa'.replace('a', 'b', 2)
'ab'.replace('', '-')
'a,b,c'.split(',', 2).join('|')
'héj'.split('').join('|')
''.split(',').size()
'\u00a0 a\t'.trim()
strings.quote('a"b')
'%s has %d'.format([object.spec.selector.matchLabels.app, object.spec.replicas])
'%.2f %x %b'.format([1.005, 255, 5])
'%s'.format([[1, 2]])
'abc'.matches('b')
matches('abc', '^b')
'ABC'.matches('(?i)abc')
'é'.matches('^.$')
'a'.matches(object.spec.selector.matchLabels.app + '(')
'a 12 b 345'.find('[0-9]+')
'abc'.find('[0-9]+')
'a 12 é 345'.findAll('[0-9é]+').join('|')
'1 2 3'.findAll('[0-9]', 2).join('|')
'1 2 3'.findAll('[0-9]', 0).size()
'axxbé'.findAll('x*').join('|')
"""

LISTS = r"""
[1, 2, 3].sum()
[1.5, 2.0].sum()
[1u, 2u].sum()
[3, 1, 2].min()
['a', 'b'].max()
[1, 2].filter(n, n > 2).max()
[1, 1, 2].isSorted()
[1, 2, 1].indexOf(1)
[1, 2, 1].lastIndexOf(1)
['a'].indexOf('b')
[[1], [2]].indexOf([2])
object.spec.template.spec.containers.map(c, c.name).indexOf('main')
sets.contains([1, 2], [2])
sets.equivalent([1, 1], [1])
sets.intersects([1], [2])
"""

TIMES = r"""
timestamp('2026-03-29T01:30:00Z').getHours('Europe/Berlin')
timestamp('2026-03-29T01:30:00+02:00').getHours()
timestamp('2026-03-29T01:30:00Z').getHours('-08:00')
timestamp('2026-03-29T01:30:00Z').getHours('Europe/Berlim')
timestamp('2026-03-29T01:30:00Z').getDayOfWeek()
timestamp('2026-03-29T01:30:00Z').getDate()
timestamp('2026-03-29T01:30:00Z').getDayOfYear()
timestamp('2026-03-29T01:30:00.123456789Z')
timestamp('2026-03-29T01:30:00Z') + duration('36h')
timestamp('2026-03-29T01:30:00Z') - timestamp('2026-03-28T00:00:00Z')
timestamp('2026-03-29')
int(timestamp('1970-01-02T00:00:00Z'))
duration('1h30m')
duration('90m').getHours()
duration('1d')
"""

QUANTITIES_AND_VERSIONS = r"""
quantity('1Gi') == quantity('1024Mi')
quantity('1G').compareTo(quantity('1Gi'))
quantity('1500m').asInteger()
quantity('250m').asApproximateFloat()
quantity('50k').add(20).sub(quantity('1k')).asInteger()
quantity('1.5').isInteger()
sign(quantity('-1m'))
quantity('0.1n') == quantity('1n')
quantity(object.spec.template.spec.containers[0].resources.limits.memory).isLessThan(quantity('1Gi'))
semver('1.10.0').isGreaterThan(semver('1.9.0'))
semver('1.0.0-rc.1').compareTo(semver('1.0.0'))
semver('1.0.0-rc.10').compareTo(semver('1.0.0-rc.9'))
semver('1.2.3+a') == semver('1.2.3+b')
semver('v01.2', true).minor()
"""

REQUEST = r"""
request.operation
request.name == object.metadata.name
request.namespace == object.metadata.namespace
[request.kind.group, request.kind.version, request.kind.kind].join('/')
[request.resource.group, request.resource.version, request.resource.resource].join('/')
request.?subResource.orValue('')
request.dryRun
request.userInfo.username
'system:authenticated' in request.userInfo.groups
namespaceObject.metadata.name == object.metadata.namespace
namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == object.metadata.namespace
namespaceObject.status.phase
variables.doubled
variables.paused.orValue(true)
variables.broken
variables.replicas == 3 || variables.broken
variables.broken || true
"""

VARIABLES = {
    "replicas": "object.spec.replicas",
    "doubled": "variables.replicas * 2",
    "paused": "object.spec.?paused",
    "broken": "object.spec.missing",
}

_QUANTITIES = ["", "1K", "1ki", "1 Gi", ".5", "5.", "+1Mi", "1e3", "1E", "1e", "1e-3", "0x1", "1_0", "NaN", "--1"]
_VERSIONS = ["1.2", "v1.2.3", "01.2.3", "1.2.3-01", "1.2.3-", "1.2.3-a+b", "v1", "1.2-rc", "1.2.3.4", " 1.2.3"]
_ADDRESSES = [
    *("192.0.2.1", "10.0.0.1", "0.0.0.0", "127.8.0.1", "169.254.1.1", "224.0.0.1", "224.0.1.1", "255.255.255.255"),
    *(
        "240.0.0.1",
        "::",
        "::1",
        "fe80::1",
        "ff02::1",
        "ff12::1",
        "ff05::1",
        "fd00::1",
        "2001:DB8:0:0:1::1",
        "::1.2.3.4",
    ),
    *("1:0:2:3:4:5:6:7", "01.2.3.4", "1.2.3", "1.2.3.256", " 1.2.3.4", "fe80::1%eth0", "::ffff:1.2.3.4", "1.2.3.4/32"),
]
_RANGES = [
    *("192.0.2.0/24", "192.0.2.7/24", "192.0.2.128/25", "192.0.0.0/16", "0.0.0.0/0", "2001:db8::/32", "::1/128"),
    *("192.0.2.0", "192.0.2.0/33", "192.0.2.0/024", "192.0.2.0/255.255.255.0", "::ffff:1.2.3.4/120", "192.0.2.0/"),
]
_URLS = [
    *("https://example.com", "HTTPS://Example.COM:8443/a/b?k=1&k=2#top", "https://[::1]:80/", "https://[::1]"),
    *("https://user:secret@example.com/", "https://a@b@example.com/", "https://good.example\\\\@evil.example/"),
    *(
        "https://example.com/a b/é",
        "https://example.com/a%2Fb",
        "https://example.com/a%2Fb c",
        "https://example.com/%zz",
    ),
    *("https://example.com#top", "https://example.com?k#top", "https://example.com:/", "https://example.com:http/"),
    *(
        "https://exa mple.com/",
        "https://exa%41mple.com/",
        "https://é.example/",
        "https://[::1/",
        "https:///a",
        "https:",
    ),
    *("/a?k=a+b&k=%41&k=%&k=a;b&=v&", "//example.com/a", "/", "a/b", "example.com", "example.com:80", "", "*", "://a"),
    *("mailto:a@example.com", "file:/etc/hosts", " https://example.com", "https://example.com/\\t", "https://a/#%zz"),
]
_IP_TESTS = ("isUnspecified", "isLoopback", "isLinkLocalUnicast", "isLinkLocalMulticast", "isGlobalUnicast")
_URL_PARTS = ("getScheme", "getHost", "getHostname", "getPort", "getEscapedPath")


def _joined(*parts):
    return " + '|' + ".join(f"string({part})" for part in parts)


def _parsing():
    yield from (f"isQuantity('{text}')" for text in _QUANTITIES)
    yield from (_joined(f"isSemver('{text}')", f"isSemver('{text}', true)") for text in _VERSIONS)
    for text in _ADDRESSES:
        ip = f"ip('{text}')"
        yield f"isIP('{text}')"
        yield _joined(ip, f"{ip}.family()", f"ip.isCanonical('{text}')", *(f"{ip}.{test}()" for test in _IP_TESTS))
    for text in _RANGES:
        cidr, other = f"cidr('{text}')", "cidr('192.0.2.0/24')"
        yield f"isCIDR('{text}')"
        yield _joined(
            *(cidr, f"{cidr}.ip()", f"{cidr}.masked()", f"{cidr}.prefixLength()", f"{cidr} == {other}"),
            *(f"{cidr}.containsIP('192.0.2.9')", f"{cidr}.containsIP(ip('::1'))"),
            *(f"{cidr}.containsCIDR({other})", f"{other}.containsCIDR('{text}')"),
        )
    for text in _URLS:
        url = f"url('{text}')"
        query = (f"{url}.getQuery().size()", f"{url}.getQuery()[?'k'].orValue([]).join(',')")
        yield f"isURL('{text}')"
        yield _joined(*(f"{url}.{part}()" for part in _URL_PARTS), *query)


ALIKE = [
    *filter(None, (LANGUAGE + STRINGS + LISTS + TIMES + QUANTITIES_AND_VERSIONS + REQUEST).splitlines()),
    *_parsing(),
]

_HUNDRED = f"'{'x' * 100}'.split('')"

# Each expression that the two treat differently, with the words of docs/reference/cel.md that say so.
DIFFERENT = {
    "1 < 1.5": "two computed numbers must be of one type",
    "oldObject.?spec.replicas.orValue(0)": "`.?` on `null`",
    "object.spec.replicas.orValue(0)": "`orValue()` on a plain field",
    "int(' 1')": "`int(' 1')`",
    "bool('T')": "`bool('T')`",
    "{'a': 1, 'a': 2}.size()": "repeats a key",
    "optional.unwrap([optional.of(1), optional.none()]).size()": "`optional.unwrap`",
    "[optional.of(1), optional.none()].unwrapOpt().size()": "`unwrapOpt`",
    "'hello'.indexOf('l', 9)": "from past the end",
    "'%s'.format([['a']])": "`'%s'.format([['a']])`",
    "'%e'.format([1234.5])": "`%e`",
    "[3, 1, 2].sort()[0]": "`lists`",
    "duration('1.5s')": "`string(duration('1.5s'))`",
    "duration('1500ms').getMilliseconds()": "`duration('1500ms').getMilliseconds()`",
    "quantity('1.5Ki').asInteger()": "`1.5Ki`",
    "quantity('1000m').isInteger()": "`1000m`",
    "quantity(1).asInteger()": "`quantity()` also takes a number",
    "type(quantity('1')) == map": "as far as `type()` can tell",
    "[duration('1s')].sum()": "`sum()` takes only numbers",
    "[duration('1s')].max()": "no timestamps or durations",
    "{'a': 1}.transformMap(k, v, v).size()": "`transformMap`",
    "format.dns1123Label().validate('a').hasValue()": "`format`",
    "has(request.subResource)": "where Kubernetes leaves it out",
    "has(request.options)": "`options`",
    "has(variables.replicas)": "`variables.NAME`",
    f"{_HUNDRED}.all(m, {_HUNDRED}.all(n, true))": "step limit",
    "math.greatest(1, 2)": "`math`",
    "cel.bind(a, 1, a)": "`cel.bind`",
    "[1, 'a'].size()": "mix types",
}
