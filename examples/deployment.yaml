# Six replicas with a quarter of a GPU each. The annotation goes on the pod template.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 6
  selector:
    matchLabels:
      app: inference
  template:
    metadata:
      labels:
        app: inference
      annotations:
        gpu-fraction: "0.25"
    spec:
      schedulerName: tessera
      containers:
        - name: main
          image: example.com/app:1
