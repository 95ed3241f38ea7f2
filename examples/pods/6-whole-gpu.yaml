# A whole GPU, asked for in the usual way.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  schedulerName: tessera
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
  containers:
    - name: main
      image: example.com/app:1
      resources:
        limits:
          nvidia.com/gpu: 1
