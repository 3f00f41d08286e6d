apiVersion: apps/v1
kind: Deployment
metadata: { name: kube-inventory, namespace: kube-inventory }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: kube-inventory }
  template:
    metadata:
      labels: { app.kubernetes.io/name: kube-inventory }
    spec:
      serviceAccountName: kube-inventory
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: operator
          # Build it from the Dockerfile, and name your copy here.
          image: kube-inventory:0.1.0
          args: [operator, --namespace=kube-inventory, '--listen=:8080']
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: checkouts, mountPath: /tmp }]
      volumes: [{ name: checkouts, emptyDir: {} }]
