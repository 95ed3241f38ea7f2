# The parts of `kubectl get nodes -o yaml` that a plan reads. The labels are GPU Feature Discovery's.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: h100-1
      labels:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        nvidia.com/gpu.memory: "81559"
        nvidia.com/gpu.count: "4"
    status:
      allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: h100-2
      labels:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        nvidia.com/gpu.memory: "81559"
        nvidia.com/gpu.count: "4"
    status:
      allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: h100-3
      labels:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        nvidia.com/gpu.memory: "81559"
        nvidia.com/gpu.count: "4"
    status:
      allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: l4-1
      labels:
        nvidia.com/gpu.product: NVIDIA-L4
        nvidia.com/gpu.memory: "23034"
        nvidia.com/gpu.count: "4"
    status:
      allocatable: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
