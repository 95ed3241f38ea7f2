# A mistake: gpu-memory takes no unit. The pod waits, with the fix, and holds up no other.
apiVersion: v1
kind: Pod
metadata:
  name: malformed
  annotations:
    gpu-memory: 8GB
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
