"""A real Kubernetes node with simulated GPUs, confined so that it leaves the machine unchanged."""

from .host import NAME
from .node import Node
from .nvidia.driver import R615
from .pods import OUT_OF_MEMORY, Pod, workload_container, workload_pod

__all__ = ["NAME", "OUT_OF_MEMORY", "R615", "Node", "Pod", "workload_container", "workload_pod"]
