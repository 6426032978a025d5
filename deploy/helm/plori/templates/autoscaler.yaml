{{- if .Values.worker.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "plori.name" . }}-worker
  labels: {{- include "plori.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "plori.name" . }}-worker}
  minReplicas: {{ .Values.worker.replicas }}
  maxReplicas: {{ .Values.worker.autoscaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric: {name: plori_runs_startable}
        target: {type: AverageValue, averageValue: {{ quote .Values.worker.autoscaling.queuedRunsPerWorker }}}
  behavior:
    # An empty queue does not mean idle workers, and each one that goes takes its warm disks along.
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
{{- end }}
