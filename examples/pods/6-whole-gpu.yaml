# A whole GPU, asked for in the usual way.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
      resources:
        limits:
          nvidia.com/gpu: 1
