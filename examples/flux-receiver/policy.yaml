# Flux gives up on a change that waits for an approval, and tries again only after its `retryInterval`.
# This calls a Flux Receiver when the run passes, so the change goes in at once. receiver.yaml has Flux's side.
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: flux-receiver}
spec:
  match:
    resources: [{group: apps, kind: Deployment}]
    namespaces: [shop]
  preDeployChecks:
  - name: sign-off
    approval: {groups: [release-managers]}
  notify:
  - events: [RunPassed]
    secretRef: {namespace: holdfast-system, name: flux-receiver}
