import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs/reference/lua.md").read_text()


def deployment(ready, image):
    pod = {"containers": [{"image": image}]}
    return {"spec": {"replicas": 2, "template": {"spec": pod}}, "status": {"readyReplicas": ready}}


@pytest.mark.parametrize("source", re.findall(r"```lua\n(.*?)```", PAGE, re.DOTALL), ids=["sveltos", "argo", "modules"])
def test_each_example_tells_good_from_bad(run, source):
    assert run(source, deployment(2, "web:1.10.0")).status == "Healthy"
    assert run(source, deployment(1, "web:1.3.0")).status in ("Degraded", "Progressing")


@pytest.mark.parametrize("module", ["json", "runes", "sprig", "strings"])
def test_the_page_lists_exactly_the_functions_of_a_module(show, module):
    rows = re.findall(rf"^\| `{module}`[^|]*\|(.*)", PAGE, re.MULTILINE)
    setup = f"local names = '' for name in pairs(require('{module}')) do names = names .. ' ' .. name end"
    assert set(re.findall(r"`([A-Za-z]\w+)[`(]", " ".join(rows))) == set(show("names", setup=setup).split())
