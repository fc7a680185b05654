from tests.cluster.lifecycle.conftest import other_namespace, widgets  # noqa: F401
