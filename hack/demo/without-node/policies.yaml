apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: demo-shop}
spec:
  match:
    resources: [{group: apps, kind: Deployment}]
    namespaces: [holdfast-demo]
  preDeployChecks:
  - name: database-ready
    kind: ConfigMap
    namespace: holdfast-demo
    resourceName: database
    require: [{rule: resource.data.state == "ready"}]
---
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: demo-database}
spec:
  match:
    resources: [{kind: ConfigMap}]
    namespaces: [holdfast-demo]
    names: [database]
  deletionProtection: true
  preDeleteChecks:
  - name: backup
    kind: ConfigMap
    namespace: holdfast-demo
    resourceName: backup
    whenEmpty: Fail
    timeout: 3m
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
