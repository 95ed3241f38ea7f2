# A slice for each of two containers. One may grow past its request, up to its limit.
apiVersion: v1
kind: Pod
metadata:
  name: assistant
  annotations:
    nvidia.com/container.main.gpu-memory.request: 24Gi
    nvidia.com/container.main.gpu-memory.limit: 32Gi
    nvidia.com/container.speech.gpu-memory.request: 6Gi
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
    - name: speech
      image: example.com/speech:1
