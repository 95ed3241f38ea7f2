"""Kubernetes' storage objects, for the tests of volume claims."""

DRIVER = "disk.example.com"
STORAGE = "storage.k8s.io/v1"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def storage_class(name, provisioner=DRIVER, mode="WaitForFirstConsumer", allowed=None):
    """`allowed` maps a node label to its values."""
    demands = [{"key": key, "values": values} for key, values in (allowed or {}).items()]
    return {"apiVersion": STORAGE, "kind": "StorageClass", "metadata": {"name": name},
            "provisioner": provisioner or "kubernetes.io/no-provisioner", "volumeBindingMode": mode,
            "allowedTopologies": [{"matchLabelExpressions": demands}] if demands else []}


def claim_spec(class_name, size="1Gi", **spec):
    return {"storageClassName": class_name, "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": size}}, **spec}


def claim(name, class_name, size="1Gi", namespace="default", annotations=None, **spec):
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": claim_spec(class_name, size, **spec),
            "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}}}


def volume(name, class_name, size="1Gi", on=None, labels=None, **spec):
    """`on` maps a node label to the value that it needs."""
    demands = [{"key": key, "operator": "In", "values": [value]} for key, value in (on or {}).items()]
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": demands}]}}}
    return {"apiVersion": "v1", "kind": "PersistentVolume",
            "metadata": {"name": name, "labels": labels or {}},
            "spec": {"storageClassName": class_name, "capacity": {"storage": size},
                     "accessModes": ["ReadWriteOnce"], "csi": {"driver": DRIVER, "volumeHandle": name},
                     **(affinity if demands else {}), **spec}}


def bound_pair(name, namespace="default", modes=("ReadWriteOnce",), **options):
    """A volume and a claim that names it, for Kubernetes' controller to finish binding."""
    volume_name = f"{namespace}-{name}"
    return [volume(volume_name, "", accessModes=list(modes), **options),
            claim(name, "", namespace=namespace, volumeName=volume_name, accessModes=list(modes))]


def csi_node(name, limit):
    return {"apiVersion": STORAGE, "kind": "CSINode", "metadata": {"name": name},
            "spec": {"drivers": [{"name": DRIVER, "nodeID": name, "allocatable": {"count": limit}}]}}


def csi_driver(name=DRIVER):
    return {"apiVersion": STORAGE, "kind": "CSIDriver", "metadata": {"name": name},
            "spec": {"storageCapacity": True}}


def capacity(name, class_name, size, on, **fields):
    return {"apiVersion": STORAGE, "kind": "CSIStorageCapacity", "storageClassName": class_name,
            "metadata": {"name": name, "namespace": "default"}, "capacity": size,
            "nodeTopology": None if on is None else {"matchLabels": on}, **fields}


def mounts(*claim_names):
    return [{"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}}
            for index, name in enumerate(claim_names)]


def ephemeral(name, class_name):
    return [{"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(class_name)}}}]
