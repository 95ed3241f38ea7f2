# More than any one GPU has. It waits, and says why.
apiVersion: v1
kind: Pod
metadata:
  name: too-big
  annotations:
    nvidia.com/container.main.gpu-memory.request: 200Gi
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
