apiVersion: holdfast.dev/v1alpha1
kind: GateTest
policies: [policy.yaml]
cases:
- name: Flux is told that the change waits for a release manager
  request: &deploy
    user: system:serviceaccount:flux-system:kustomize-controller
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: shop}
      spec:
        template: {spec: {containers: [{name: app, image: "web:2"}]}}
  expect: {decision: Wait, message: needs 1 approval from group release-managers}
- name: the try that the Receiver starts goes through
  request: *deploy
  outcomes: {sign-off: {result: Passed}}
  expect: {decision: Admit}
