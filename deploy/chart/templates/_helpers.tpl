{{- define "holdfast.labels" -}}
app.kubernetes.io/name: holdfast
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "holdfast.selector" -}}
app.kubernetes.io/name: holdfast
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Helm, Argo CD and Flux each have their own way to be told that an object outlives the release. */}}
{{- define "holdfast.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* The defaults are repeated because `helm upgrade --reuse-values` ignores values that are new in values.yaml. */}}
{{- define "holdfast.webhookPort" -}}
{{ .Values.webhook.port | default 8443 }}
{{- end }}

{{- define "holdfast.webhookMetricsPort" -}}
{{ .Values.webhook.metricsPort | default 9090 }}
{{- end }}

{{/* Empty while teams are off. */}}
{{- define "holdfast.teams" -}}
{{ if (.Values.teams).enabled }}true{{ end }}
{{- end }}

{{/* The rule with which Holdfast acts for a Gate. It names no group, so the API server adds the account's own. */}}
{{- define "holdfast.impersonation" -}}
{{- if include "holdfast.teams" . -}}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [holdfast-gate], verbs: [impersonate]}
{{- end }}
{{- end }}

{{- define "holdfast.image" -}}
{{- $repository := required "set image.repository: no image is published, and docs/operating/install.md says how to build one" .Values.image.repository }}
{{- if .Values.image.digest }}
{{- printf "%s@%s" $repository .Values.image.digest }}
{{- else }}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* The next three take (list $ COMPONENT). */}}
{{- define "holdfast.podMetadata" -}}
{{- $pods := (first .).Values.pods }}
{{- $own := include "holdfast.selector" (last .) | fromYaml }}
{{- /* A mesh's sidecar would turn the API server away, and keep the uninstall Job from finishing. */ -}}
labels:
  {{- merge $own $pods.labels (dict "sidecar.istio.io/inject" "false") | toYaml | nindent 2 }}
annotations:
  {{- merge (dict) $pods.annotations (dict "linkerd.io/inject" "disabled") | toYaml | nindent 2 }}
{{- end }}

{{- define "holdfast.spread" -}}
topologySpreadConstraints:
{{- $selector := dict "matchLabels" (include "holdfast.selector" (last .) | fromYaml) }}
{{- $defaults := list (dict "topologyKey" "kubernetes.io/hostname") (dict "topologyKey" "topology.kubernetes.io/zone") }}
{{- $rest := dict "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $selector "matchLabelKeys" (list "pod-template-hash") }}
{{- range (first .).Values.pods.topologySpreadConstraints | default $defaults }}
  {{- list (merge (dict) . $rest) | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- define "holdfast.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast-{{ last . }}
  namespace: {{ (first .).Release.Namespace }}
  labels:
    {{- include "holdfast.labels" (first .) | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "holdfast.selector" (last .) | nindent 6 }}
{{- end }}

{{- define "holdfast.pod" -}}
priorityClassName: {{ .Values.pods.priorityClassName | default "holdfast" }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
nodeSelector:
  {{- merge (dict) .Values.pods.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.pods.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.pods.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "holdfast.container" -}}
image: {{ include "holdfast.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - name: HOLDFAST_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  {{- with .Values.pods.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "holdfast.commonArgs" -}}
- --tls-secret={{ .Values.tls.secretName }}
- --log-level={{ .Values.log.level }}
- --log-format={{ .Values.log.format }}
{{- range $index, $_ := .Values.library }}
- --library=/libraries/{{ $index }}
{{- end }}
{{- if include "holdfast.teams" . }}
- --teams
{{- end }}
{{- range (.Values.teams).allowedHosts }}
- {{ printf "--allow-host=%s" . | quote }}
{{- end }}
{{- with (.Values.record).url }}
- {{ printf "--record-url=%s" . | quote }}
{{- end }}
{{- with (.Values.record).secretName }}
- {{ printf "--record-secret=%s" . | quote }}
{{- end }}
{{- end }}

{{/* A restart mends a stuck process and nothing else, so liveness never depends on the API server. */}}
{{- define "holdfast.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 180
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 3
{{- end }}

{{- define "holdfast.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- range $index, $_ := .Values.library }}
- {name: library-{{ $index }}, mountPath: /libraries/{{ $index }}, readOnly: true}
{{- end }}
{{- end }}

{{/* /tmp is in memory because private keys pass through it on their way into OpenSSL. */}}
{{- define "holdfast.volumes" -}}
- name: tmp
  emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- range $index, $source := .Values.library }}
- name: library-{{ $index }}
  {{- toYaml $source | nindent 2 }}
{{- end }}
{{- end }}
