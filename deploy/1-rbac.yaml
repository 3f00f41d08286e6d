# docs/reference/operator.md gives the reason for each right.
apiVersion: v1
kind: ServiceAccount
metadata: { name: kube-inventory, namespace: kube-inventory }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kube-inventory, namespace: kube-inventory }
rules:
  # The ledgers.
  - { apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, update, delete] }
  # The key behind generated values, and each Bundle's delete hooks.
  - { apiGroups: [''], resources: [secrets], verbs: [get, list, watch, create, update, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-inventory, namespace: kube-inventory }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-inventory }
subjects: [{ kind: ServiceAccount, name: kube-inventory, namespace: kube-inventory }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: kube-inventory }
rules:
  - { apiGroups: [kube-inventory.dev], resources: [bundles], verbs: [get, list, watch, patch] }
  - { apiGroups: [kube-inventory.dev], resources: [bundles/status], verbs: [patch] }
  - { apiGroups: [''], resources: [serviceaccounts], verbs: [get, impersonate, list, watch] }
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: kube-inventory }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-inventory }
subjects: [{ kind: ServiceAccount, name: kube-inventory, namespace: kube-inventory }]
---
# What the operator does to members in its own name. It creates none: a Bundle's account does.
# A Bundle may hold any kind. Narrow these rules to the kinds that your tenants may apply.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: kube-inventory-members }
rules:
  # To see drift, and changes to sources, accounts and CRDs.
  - { apiGroups: ['*'], resources: ['*'], verbs: [list, watch] }
  # To clean up once a Bundle's account is gone. The patch takes the marks off a kept or retained member.
  - { apiGroups: ['*'], resources: ['*'], verbs: [get, delete, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: kube-inventory-members }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-inventory-members }
subjects: [{ kind: ServiceAccount, name: kube-inventory, namespace: kube-inventory }]
---
# Bind this to the people who may write Bundles. Each can then act as any ServiceAccount of that namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: kube-inventory-bundle-editor }
rules:
  - apiGroups: [kube-inventory.dev]
    resources: [bundles]
    verbs: [get, list, watch, create, update, patch, delete]
