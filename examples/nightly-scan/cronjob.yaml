# Scans the cluster each night, and stores a Report in each namespace. It needs the OpenReports CRDs.
# Name your own two images below.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: holdfast-scan
  namespace: holdfast-system
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: holdfast-scan
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
          initContainers:
          - name: scan
            image: holdfast:0.1.0
            # A scan that finds something exits with 1 or 2. It has failed only if it printed no report.
            command: [sh, -c, "holdfast scan -A -o report > /tmp/reports.yaml; test -s /tmp/reports.yaml"]
            resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
            securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
            volumeMounts: [{name: tmp, mountPath: /tmp}]
          containers:
          - name: apply
            image: kubectl:1.34
            command: [kubectl, apply, --server-side, --force-conflicts, --filename=/tmp/reports.yaml]
            resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}
            securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
            volumeMounts: [{name: tmp, mountPath: /tmp}]
          volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-scan
  namespace: holdfast-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-scan
rules:
- apiGroups: [holdfast.dev]
  resources: [gatepolicies, gates, gatetemplates, gatewaivers, gateruns]
  verbs: [get, list]
- apiGroups: [openreports.io]
  resources: [reports, clusterreports]
  verbs: [get, list, create, patch]
# Add whatever else your policies match or select, if the role `view` does not read it.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-scan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-scan}
subjects: [{kind: ServiceAccount, name: holdfast-scan, namespace: holdfast-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-scan-view
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: holdfast-scan, namespace: holdfast-system}]
