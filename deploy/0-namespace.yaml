# The ledgers live here. Whoever can write ConfigMaps in it can have the operator delete anything.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-inventory
  labels:
    pod-security.kubernetes.io/enforce: restricted
