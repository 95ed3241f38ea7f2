# Four runs, two at a time, with 20 GiB of a GPU each. A finished pod's slice is free at once.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completions: 4
  parallelism: 2
  template:
    metadata:
      annotations:
        gpu-memory: "20480"
    spec:
      schedulerName: tessera
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/app:1
          command: [sleep, "3"]
