apiVersion: holdfast.dev/v1alpha1
kind: GateTest
policies: [policy.yaml]
state:
- &east {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: east, namespace: shop}}
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: west, namespace: shop}}
cases:
- name: the delete waits for the backup
  request: &delete {operation: DELETE, object: *east}
  expect: {decision: Wait, started: [backup]}
- name: only the backup of that very cluster counts
  request: *delete
  clusters:
    east: {outcomes: {backup: {result: Passed}}}
    west: {outcomes: {backup: {result: Failed}}}
  expect: {decision: Admit}
- name: a failed backup keeps the cluster
  request: *delete
  clusters:
    east: {outcomes: {backup: {result: Failed, message: the bucket is full}}}
  expect: {decision: Deny, message: "cluster east: the bucket is full"}
- name: so does a cluster that cannot be reached
  request: *delete
  clusters:
    east: {unreachable: true}
  expect: {decision: Deny, message: cannot be reached}
