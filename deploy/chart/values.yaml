# docs/operating/install.md explains these. Object names are fixed, so a cluster has one release.

image:
  # Required: no image is published.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # sha256:..., which goes before the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

webhook:
  replicas: 2
  # Requests held at once, by all replicas together. Each takes a seat in the API server.
  maxHolds: 20
  # Users who are answered at once, as with maxWait: 0s, because they retry by themselves. See docs/operating/gitops.md.
  #   - system:serviceaccount:argocd:argocd-application-controller
  noWaitFor: []
  # How long a replica goes on answering after SIGTERM, while the Service's endpoints catch up.
  drainSeconds: 5
  # For a control plane that cannot reach Pods' addresses, such as EKS with an overlay network. See docs/operating/platforms.md.
  hostNetwork: false
  # With hostNetwork, both must be free on the nodes.
  port: 8443
  metricsPort: 9090
  # No CPU limit: a throttled webhook slows every gated write.
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 768Mi}

controller:
  # One leads, and the others stand by.
  replicas: 2
  maxJobs: 10
  # Finished runs that are kept for each policy, and for how long.
  maxRuns: 200
  keepRunsFor: 24h
  tokenLifetime: 1h
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 768Mi}

tls:
  # builtin, cert-manager or secret. See certs/README.md.
  mode: builtin
  secretName: holdfast-tls
  # For builtin and cert-manager. Renewed after two thirds of it.
  lifetime: 2160h
  # For cert-manager: {name, kind, group}. By default the chart makes a CA of its own.
  issuerRef: {}
  # Require a client certificate of the API server.
  client:
    # A ConfigMap in the release's namespace, with the key ca.crt.
    caConfigMap: ""
    commonName: ""

# Health scripts, as a list of volume sources. Each holds an argocd-cm or a resource_customizations folder.
#   - configMap: {name: health-scripts}
library: []

checks:
  # Let checks read the usual built-in kinds in every namespace. Secrets are not among them.
  readBuiltInKinds: true
  # More RBAC rules for checks.
  #   - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list, watch]}
  extraRules: []

# Gates, which a namespace's admin writes. See docs/reference/teams.md.
teams:
  # Lets Holdfast impersonate the ServiceAccounts named holdfast-gate, in every namespace.
  enabled: false
  # What a Gate may call, as HOST or HOST:PORT.
  #   - prometheus.monitoring.svc:9090
  allowedHosts: []

# One CloudEvents sink for everything but plain admits. See docs/operating/record.md.
record:
  url: ""
  # A Secret in the release's namespace with url, which replaces the one above, and optionally hmacKey.
  secretName: ""

crds:
  install: true

# holdfast-jobs, where a Job runs if its target has no namespace to offer. An uninstall leaves it.
jobsNamespace:
  create: true
  podSecurity: baseline

# A priority level of Holdfast's own, so that its reads do not queue behind the requests that it judges.
flowControl:
  enabled: true
  shares: 30

networkPolicy:
  enabled: true
  # NetworkPolicy peers. An empty list admits any source to that port.
  apiServerFrom: []
  metricsFrom: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's sidecar finds.
  dashboard: false
  labels: {}

log:
  level: info
  format: json

# For every Pod.
pods:
  # By default the chart makes a class that only the system's own outrank.
  priorityClassName: ""
  labels: {}
  annotations: {}
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default over nodes and zones, as far as there are any.
  topologySpreadConstraints: []
