# Three pods that each take a third of a GPU, and so share one L40S.
apiVersion: v1
kind: Pod
metadata:
  name: notebook-1
  annotations:
    gpu-fraction: "0.33"
spec:
  schedulerName: tessera
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-L40S
  containers:
    - name: main
      image: example.com/app:1
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook-2
  annotations:
    gpu-fraction: "0.33"
spec:
  schedulerName: tessera
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-L40S
  containers:
    - name: main
      image: example.com/app:1
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook-3
  annotations:
    gpu-fraction: "0.33"
spec:
  schedulerName: tessera
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-L40S
  containers:
    - name: main
      image: example.com/app:1
