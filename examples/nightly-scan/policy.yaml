# A rule on its way from Audit to Deny. cronjob.yaml shows each team what it has left to mend.
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata:
  name: memory-limits
spec:
  match:
    resources: [{group: apps, kind: Deployment}]
    namespaces: [shop, shop-staging]
  action: Audit
  failurePolicy: Ignore
  overrides:
  - namespaces: [shop-staging]  # its report has no failure left
    action: Deny
  preDeployChecks:
  - name: limits
    require:
    - rule: target.spec.template.spec.containers.all(c, c.?resources.?limits.?memory.hasValue())
      message: every container needs a memory limit
