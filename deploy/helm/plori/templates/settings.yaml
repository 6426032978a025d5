{{- if and (contains "*" (toString .Values.settings.PLORI_ALLOWED_OWNERS)) (not .Values.worker.privileged) }}
{{- fail "PLORI_ALLOWED_OWNERS=* needs limits on each sandbox: set worker.privileged, with a worker.runtimeClassName" }}
{{- end }}
{{- $fixed := dict "PLORI_PUBLIC_URL" (print "https://" (required "Set host to the service's name" .Values.host)) }}
{{- $_ := set $fixed "PLORI_METRICS_LISTEN" "0.0.0.0:9090" }}
{{- if .Values.caConfigMap }}
{{- $_ := set $fixed "PLORI_CA_FILE" "/etc/plori/ca.crt" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "plori.name" . }}
  labels: {{- include "plori.labels" . | nindent 4 }}
data:
  {{- range $name, $value := merge $fixed .Values.settings }}
  {{- /* Helm reads numbers as floats, and would print two million as 2e+06. */}}
  {{ $name }}: {{ if kindIs "float64" $value }}{{ int64 $value | quote }}{{ else if kindIs "slice" $value }}{{ join "," $value | quote }}{{ else }}{{ quote $value }}{{ end }}
  {{- end }}
