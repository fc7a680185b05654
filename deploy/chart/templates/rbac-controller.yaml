apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-controller
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
  - {apiGroups: [holdfast.dev], resources: [gatepolicies, gates, gatetemplates, gatewaivers], verbs: [get, list, watch]}
  - {apiGroups: [holdfast.dev], resources: [gatepolicies/status, gates/status, gatewaivers/status], verbs: [patch]}
  - {apiGroups: [holdfast.dev], resources: [gateruns], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [holdfast.dev], resources: [gateruns/status, gateresults/status], verbs: [update]}
  - {apiGroups: [holdfast.dev], resources: [gateresults], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [holdfast.dev], resources: [gateapprovals], verbs: [get, list, watch, delete]}
  # A result shows a diff only of what this role reads.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view], verbs: [get]}
  # One for each policy, so RBAC cannot name them.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get, list, watch, create, update, delete]
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
  # Why a Job waits or failed, and where it can run.
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch, create, patch]}
  # To say in status.failedClusters what the webhook, or a Gate's account, may not read.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- include "holdfast.impersonation" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-controller
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-controller}
subjects:
  - {kind: ServiceAccount, name: holdfast-controller, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [holdfast-token, {{ .Values.tls.secretName | quote }}]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [holdfast-token{{ if eq .Values.tls.mode "builtin" }}, {{ .Values.tls.secretName | quote }}{{ end }}]
    verbs: [patch]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [holdfast-controller], verbs: [get, update]}
  # Its age tells a reinstall from a restart.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [holdfast-controller], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast-controller}
subjects:
  - {kind: ServiceAccount, name: holdfast-controller, namespace: {{ .Release.Namespace | quote }}}
