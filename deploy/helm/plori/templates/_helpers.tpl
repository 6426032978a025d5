{{/* Short enough for a StatefulSet's revision label. */}}
{{- define "plori.name" -}}
{{ .Release.Name | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "plori.labels" -}}
app.kubernetes.io/name: plori
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "plori.componentLabels" -}}
{{ include "plori.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "plori.podMetadata" -}}
labels: {{- include "plori.componentLabels" . | nindent 2 }}
annotations:
  checksum/settings: {{ include (print (first .).Template.BasePath "/settings.yaml") (first .) | sha256sum }}
  prometheus.io/scrape: "true"
  prometheus.io/port: "9090"
{{- end }}

{{- define "plori.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 60
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
{{- end }}

{{- define "plori.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.caConfigMap }}
- {name: ca, configMap: {name: {{ quote . }}}}
{{- end }}
{{- end }}

{{/* Ends inside volumeMounts, so that a caller can add to them. */}}
{{- define "plori.container" -}}
name: plori
image: {{ required "Set image.repository to your build of deploy/Dockerfile" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
envFrom:
  - configMapRef: {name: {{ include "plori.name" . }}}
  - secretRef: {name: {{ required "Set existingSecret to a Secret with PLORI_DATABASE_URL and PLORI_SECRET" .Values.existingSecret | quote }}}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.caConfigMap }}
  - {name: ca, mountPath: /etc/plori, readOnly: true}
  {{- end }}
{{- end }}

{{- define "plori.server" -}}
ports:
  - {name: http, containerPort: 8080}
  - {name: metrics, containerPort: 9090}
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5, periodSeconds: 5}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "plori.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "plori.componentLabels" . | nindent 8 }}
{{- end }}

{{- define "plori.unprivileged" -}}
runAsNonRoot: true
runAsUser: 10001
runAsGroup: 10001
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "plori.sandboxPod" -}}
{{- with .Values.worker }}
{{- if not .privileged }}
hostUsers: false
securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
{{- end }}
{{- with .runtimeClassName }}
runtimeClassName: {{ quote . }}
{{- end }}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
{{- end }}
{{- end }}

{{/* The sandbox makes user namespaces and mounts its own /proc, which the default profiles forbid. */}}
{{- define "plori.sandboxContainer" -}}
resources: {{ toJson .Values.worker.resources }}
securityContext:
  {{- if .Values.worker.privileged }}
  privileged: true
  runAsUser: 0
  readOnlyRootFilesystem: true
  {{- else }}
  {{- include "plori.unprivileged" . | nindent 2 }}
  procMount: Unmasked
  seccompProfile: {type: Unconfined}
  appArmorProfile: {type: Unconfined}
  {{- end }}
{{- end }}
