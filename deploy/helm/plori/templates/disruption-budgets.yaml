{{- range list "api" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "plori.name" $ }}-{{ . }}
  labels: {{- include "plori.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "plori.componentLabels" (list $ .) | nindent 6 }}
{{- end }}
