# For back-up-a-database.md: a PostgreSQL database with some rows, and a volume in another namespace for its dumps.
apiVersion: v1
kind: Namespace
metadata: {name: orders}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: orders}
spec:
  selector: {app: db}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: orders}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      securityContext: {runAsUser: 999}
      terminationGracePeriodSeconds: 5
      containers:
      - name: postgres
        image: postgres:15
        env: [{name: PGDATA, value: /tmp/data}]
        command:
        - sh
        - -ec
        - |
          echo secret | initdb --no-sync --pwfile=/dev/stdin --auth=scram-sha-256
          echo 'host all all all scram-sha-256' >> "$PGDATA/pg_hba.conf"
          echo "CREATE TABLE orders AS SELECT 'order ' || generate_series(1, 1000) AS name" | postgres --single postgres
          exec postgres -c listen_addresses='*'
        readinessProbe: {exec: {command: [pg_isready, --host=localhost]}, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: v1
kind: Namespace
metadata: {name: backups}
---
# A folder on the node, so that a one-node cluster needs no storage provisioner.
apiVersion: v1
kind: PersistentVolume
metadata: {name: dumps}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /var/lib/dumps, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: dumps, namespace: backups}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  storageClassName: ""
  volumeName: dumps
---
# Somewhere to look at the dumps from.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell, namespace: backups}
spec:
  selector: {matchLabels: {app: shell}}
  template:
    metadata: {labels: {app: shell}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: shell
        image: busybox:1.36
        command: [sleep, "86400"]
        volumeMounts: [{name: dumps, mountPath: /dumps}]
      volumes: [{name: dumps, persistentVolumeClaim: {claimName: dumps}}]
