---
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
  - name: GPU-a
    containerEdits: &first
      deviceNodes:
        - path: /dev/nvidia1
          hostPath: /driver/dev/nvidia1
          type: c
          major: 195
          minor: 1
          fileMode: 438
  - name: all
    containerEdits: *first
containerEdits:
  env:
    - NVIDIA_VISIBLE_DEVICES=void
  hooks:
    - hookName: createContainer
      path: /usr/bin/nvidia-cdi-hook
      args: [nvidia-cdi-hook, update-ldcache]
      env: [DEBUG=false]
      timeout: 30
  mounts:
    - hostPath: /driver/usr/lib64/libcuda.so.1
      containerPath: /usr/lib64/libcuda.so.1
      options: [ro, nosuid, rbind]
