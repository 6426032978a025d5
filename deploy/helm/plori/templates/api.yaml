{{- $component := list . "api" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "plori.name" . }}-api
  labels: {{- include "plori.componentLabels" $component | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels: {{- include "plori.componentLabels" $component | nindent 6 }}
  template:
    metadata: {{- include "plori.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "plori.pod" . | nindent 6 }}
      {{- include "plori.spread" $component | nindent 6 }}
      volumes: {{- include "plori.volumes" . | nindent 8 }}
      containers:
        - args: [serve]
          env: [{name: PLORI_ROLE, value: api}]
          {{- include "plori.container" . | nindent 10 }}
          {{- include "plori.server" . | nindent 10 }}
          resources: {{ toJson .Values.api.resources }}
          securityContext:
            {{- include "plori.unprivileged" . | nindent 12 }}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "plori.name" . }}-api
  labels: {{- include "plori.componentLabels" $component | nindent 4 }}
spec:
  selector: {{- include "plori.componentLabels" $component | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
