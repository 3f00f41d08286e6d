# The ledgers live here. Whoever can write ConfigMaps in it can have the operator delete anything.
apiVersion: v1
kind: Namespace
metadata:
  name: webapp-operator
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: webapp-operator, namespace: webapp-operator }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: webapp-operator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: webapp-operator }
    spec:
      serviceAccountName: webapp-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: operator
          # Build it from the Dockerfile, and name your copy here.
          image: webapp-operator:0.1.0
          args: [webapp-operator, 'http://backup', ':8080']
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
