"""A real Kubernetes control plane on loopback, with simulated GPU nodes. Standard library only."""

from .api import Api, ApiError, Json, wait_for
from .cluster import Cluster
from .objects import A100, H100, L4, L40S, GpuModel, container, node, pod
from .scheduler import Scheduler

__all__ = [
    "A100", "H100", "L4", "L40S", "Api", "ApiError", "Cluster", "GpuModel", "Json", "Scheduler",
    "container", "node", "pod", "wait_for",
]
