# Made by `npm run manifests` from manifests.ts.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: webapp-operator
  namespace: webapp-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webapp-operator
rules:
  - apiGroups: [example.com]
    resources: [webapps]
    verbs: [get, list, watch, patch]
  - apiGroups: [example.com]
    resources: [webapps/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [secrets, services]
    verbs: [get, create, patch, delete, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, create, patch, delete, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch, delete, list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
  - apiGroups: ['']
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: webapp-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: webapp-operator
subjects:
  - kind: ServiceAccount
    name: webapp-operator
    namespace: webapp-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: webapp-operator
  namespace: webapp-operator
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, create, update, delete, watch]
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, create, update, delete, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: webapp-operator
  namespace: webapp-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: webapp-operator
subjects:
  - kind: ServiceAccount
    name: webapp-operator
    namespace: webapp-operator
