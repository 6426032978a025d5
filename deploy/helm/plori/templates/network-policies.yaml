{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "plori.name" . }}
  labels: {{- include "plori.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "plori.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty "from" would admit everyone. */}}
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: metrics}]
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 443}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "plori.name" . }}-api
  labels: {{- include "plori.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "plori.componentLabels" (list . "api") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
{{- end }}
