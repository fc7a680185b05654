apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: demo-shop}
spec:
  match:
    resources: [{group: apps, kind: Deployment}]
    namespaces: [holdfast-demo]
  preDeployChecks:
  - name: database-ready
    group: apps
    kind: StatefulSet
    namespace: holdfast-demo
    resourceName: database
    requireHealthy: true
---
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: demo-database}
spec:
  match:
    resources: [{group: apps, kind: StatefulSet}]
    namespaces: [holdfast-demo]
  deletionProtection: true
  preDeleteChecks:
  - name: backup
    jobCheck:
      timeout: 3m
      pod:
        securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
        containers:
        - name: backup
          image: busybox:1.36
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command:
          - sh
          - -ec
          - | # A real backup would upload the files, and would need no sleep to be slow.
            for table in customers orders invoices; do
              until timeout 5 wget -qO /tmp/$table http://database:8080/$table; do sleep 1; done
              echo "saved $table: $(wc -l < /tmp/$table) rows"
              sleep 3
            done
---
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: demo-secrets}
spec:
  match:
    resources: [{kind: Secret}]
    namespaces: [holdfast-demo]
  preDeployChecks:
  - name: second-person
    approval: {groups: [demo-reviewers]}
