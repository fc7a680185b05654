apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-webhook
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
  - {apiGroups: [holdfast.dev], resources: [gatepolicies, gates, gatetemplates, gatewaivers], verbs: [get, list, watch]}
  - {apiGroups: [holdfast.dev], resources: [gateapprovals], verbs: [get, list]}
  # It asks for runs, but cannot write their results.
  - {apiGroups: [holdfast.dev], resources: [gateruns], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
  # To see that the API server trusts a new CA before serving under it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [validation.holdfast.dev]
    verbs: [get]
  # To judge a Gate's author. Also while teams are off, because the Gate takes effect once they are on.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- include "holdfast.impersonation" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-webhook
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-webhook}
subjects:
  - {kind: ServiceAccount, name: holdfast-webhook, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
  # For a policy's secretRef, and the record's Secret.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [holdfast-token, {{ .Values.tls.secretName | quote }}]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast-webhook}
subjects:
  - {kind: ServiceAccount, name: holdfast-webhook, namespace: {{ .Release.Namespace | quote }}}
