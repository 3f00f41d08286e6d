apiVersion: v1
kind: ServiceAccount
metadata:
  name: api
---
apiVersion: v1
kind: Secret
metadata:
  name: api
stringData:
  PAYMENT_KEY: not-a-real-key
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  CURRENCY: EUR
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      serviceAccountName: api
      containers:
        - name: api
          image: nginx:1.27
          envFrom:
            - configMapRef: { name: api }
            - secretRef: { name: api }
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: { app: api }
  ports:
    - port: 80
