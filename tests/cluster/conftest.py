from tests.cluster.support.clusters import cluster, helm, image, kubectl, namespace  # noqa: F401
from tests.cluster.support.fleets import _inventory_kinds, _managed_cluster, inventory, managed  # noqa: F401
from tests.cluster.support.holdfast import _holdfast_processes, gate, holdfast  # noqa: F401
from tests.cluster.support.latch import latch  # noqa: F401
from tests.cluster.support.prometheus import exporter, start_prometheus  # noqa: F401
