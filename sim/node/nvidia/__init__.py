"""Stand-ins for NVIDIA's software on a node: the driver's files, the container toolkit, the device plugin."""
