apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      containers: [{ name: db, image: example.invalid/db:1 }]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    kube-inventory.dev/depends-on: statefulset/db
    # A Job's pod template is immutable, so a new migration needs a new Job.
    kube-inventory.dev/recreate: 'true'
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{ name: migrate, image: example.invalid/migrate:1 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blog
  annotations:
    kube-inventory.dev/depends-on: job/migrate
spec:
  selector: { matchLabels: { app: blog } }
  template:
    metadata: { labels: { app: blog } }
    spec:
      containers: [{ name: blog, image: example.invalid/blog:1 }]
