# A slice by size, in MiB. It goes on any model of GPU that has the room.
apiVersion: v1
kind: Pod
metadata:
  name: embedder
  annotations:
    gpu-memory: "12288"
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
