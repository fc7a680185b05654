apiVersion: holdfast.dev/v1alpha1
kind: GateTest
policies: [policy.yaml]
cases:
- name: a Deployment with no limit is still admitted where the rule is audited
  request:
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: shop}
      spec: &unlimited {template: {spec: {containers: [{name: web}]}}}
  expect: {decision: Admit}
- name: it is denied where the rule is enforced
  request:
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop-staging}, spec: *unlimited}
  expect: {decision: Deny, message: every container needs a memory limit}
- name: one with a limit is admitted there
  request:
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: shop-staging}
      spec: {template: {spec: {containers: [{name: web, resources: {limits: {memory: 1Gi}}}]}}}
  expect: {decision: Admit}
