# No GPU at all.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  schedulerName: tessera
  containers:
    - name: main
      image: example.com/app:1
      resources:
        requests:
          cpu: 500m
          memory: 1Gi
