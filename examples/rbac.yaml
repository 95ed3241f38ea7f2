# The least that `tessera scheduler` needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tessera-scheduler
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tessera-scheduler
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tessera-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tessera-scheduler}
subjects:
  - {kind: ServiceAccount, name: tessera-scheduler, namespace: kube-system}
---
# Only for leader election. Kubernetes cannot restrict "create" to one name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tessera-scheduler
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tessera-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tessera-scheduler
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tessera-scheduler}
subjects:
  - {kind: ServiceAccount, name: tessera-scheduler, namespace: kube-system}
