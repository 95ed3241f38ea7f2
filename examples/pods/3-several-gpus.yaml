# 40Gi on each of four different GPUs of one node.
apiVersion: v1
kind: Pod
metadata:
  name: big-model
  annotations:
    nvidia.com/container.main.gpu-memory.request: 40Gi
    gpu-fraction-num-devices: "4"
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
