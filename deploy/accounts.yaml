# The namespace, and an account with the least that each program needs. admission.yaml narrows them further.
apiVersion: v1
kind: Namespace
metadata:
  name: tessera
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tessera-scheduler, namespace: tessera}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tessera-scheduler}
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/binding, events], verbs: [create]}
  - {apiGroups: [""], resources: [pods, pods/status], verbs: [patch]}  # Resized grants; why a pod waits.
  # For pods with volume claims: patch gives a volume its claim, or a claim its node.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities],
     verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tessera-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tessera-scheduler}
subjects:
  - {kind: ServiceAccount, name: tessera-scheduler, namespace: tessera}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tessera-scheduler, namespace: tessera}
rules:
  # It watches the agents' Leases and holds its own. Kubernetes cannot restrict "create" to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tessera-scheduler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tessera-scheduler, namespace: tessera}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tessera-scheduler}
subjects:
  - {kind: ServiceAccount, name: tessera-scheduler, namespace: tessera}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tessera-agent, namespace: tessera}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tessera-agent}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tessera-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tessera-agent}
subjects:
  - {kind: ServiceAccount, name: tessera-agent, namespace: tessera}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tessera-agent, namespace: tessera}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tessera-agent, namespace: tessera}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tessera-agent}
subjects:
  - {kind: ServiceAccount, name: tessera-agent, namespace: tessera}
---
# It never calls the API server.
apiVersion: v1
kind: ServiceAccount
metadata: {name: tessera-mps, namespace: tessera}
automountServiceAccountToken: false
