# Ordinary manifests. An annotation asks for a slice of a GPU; nvidia.com/gpu still asks for whole ones.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      schedulerName: tessera
      restartPolicy: Never
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
      containers:
        - name: main
          image: example.com/train
          resources:
            requests: {cpu: "16", memory: 128Gi}
            limits: {nvidia.com/gpu: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 4
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
      annotations:
        nvidia.com/container.main.gpu-memory.request: 32Gi
    spec:
      schedulerName: tessera
      containers:
        - name: main
          image: example.com/chat
          resources:
            requests: {cpu: "4", memory: 32Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: embed
spec:
  replicas: 6
  selector:
    matchLabels: {app: embed}
  template:
    metadata:
      labels: {app: embed}
      annotations:
        gpu-memory: "7000" # MiB
    spec:
      schedulerName: tessera
      containers:
        - name: main
          image: example.com/embed
          resources:
            requests: {cpu: "2", memory: 8Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: notebook
spec:
  replicas: 4
  serviceName: notebook
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook}
      annotations:
        gpu-fraction: "0.25"
    spec:
      schedulerName: tessera
      containers:
        - name: main
          image: example.com/notebook
          resources:
            requests: {cpu: "1", memory: 4Gi}
---
# Larger than any card here, to show how a plan explains a pod that does not fit.
apiVersion: v1
kind: Pod
metadata:
  name: giant
  annotations:
    nvidia.com/container.main.gpu-memory.request: 120Gi
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/giant
