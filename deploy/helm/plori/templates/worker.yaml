{{- $component := list . "worker" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "plori.name" . }}-worker
  labels: {{- include "plori.componentLabels" $component | nindent 4 }}
spec:
  {{- if not .Values.worker.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  serviceName: {{ include "plori.name" . }}-worker
  podManagementPolicy: Parallel
  # A disk is only a cache, and one with no worker would keep code that its tenant has since deleted.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {{- include "plori.componentLabels" $component | nindent 6 }}
  template:
    metadata: {{- include "plori.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "plori.pod" . | nindent 6 }}
      {{- include "plori.spread" $component | nindent 6 }}
      {{- include "plori.sandboxPod" . | indent 6 }}
      volumes: {{- include "plori.volumes" . | nindent 8 }}
      containers:
        - args: [serve]
          env: [{name: PLORI_ROLE, value: worker}]
          {{- include "plori.container" . | nindent 10 }}
            - {name: data, mountPath: /var/lib/plori}
          {{- include "plori.server" . | nindent 10 }}
          {{- include "plori.sandboxContainer" . | nindent 10 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.worker.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.worker.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "plori.name" . }}-worker
  labels: {{- include "plori.componentLabels" $component | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "plori.componentLabels" $component | nindent 4 }}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
