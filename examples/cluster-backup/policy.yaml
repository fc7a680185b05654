# Before any Cluster API Cluster is deleted, run the backup Job in that cluster.
# Holdfast needs to get Secrets where the Clusters are: see rights.yaml.
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: cluster-backup}
spec:
  match:
    resources: [{group: cluster.x-k8s.io, kind: Cluster}]
    namespaces: [shop]
  deletionProtection: true
  maxWait: 35m
  preDeleteChecks:
  - name: backup
    clusterSelector:
      source: ClusterAPI
      namespace: $[[ target.metadata.namespace ]]
      name: $[[ target.metadata.name ]]
    jobCheck:
      # Without this, the Job would run in a namespace named as the Cluster's.
      namespace: backups
      timeout: 30m
      showLogs: true
      pod:
        containers:
        - name: backup
          image: busybox:1.36
          env:
          - name: CLUSTER
            value: $[[ cluster.name ]]
          # Your own backup goes here. It must send its data out of the cluster, and exit 0 only once that is stored.
          command:
          - sh
          - -ec
          - |
            echo "backing up $CLUSTER"
            wget -qO- --post-data= "http://backup-agent/backups/$CLUSTER"
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
