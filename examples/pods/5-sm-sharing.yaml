# Pods that run side by side under MPS. They never share a GPU with time-slicing pods.
apiVersion: v1
kind: Pod
metadata:
  name: detector-1
  annotations:
    nvidia.com/container.main.gpu-memory.request: 8Gi
    nvidia.com/container.main.gpu-compute.mode: sm-sharing
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
---
apiVersion: v1
kind: Pod
metadata:
  name: detector-2
  annotations:
    nvidia.com/container.main.gpu-memory.request: 8Gi
    nvidia.com/container.main.gpu-compute.mode: sm-sharing
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
