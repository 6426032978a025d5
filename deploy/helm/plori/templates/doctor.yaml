# `helm test` runs `plori doctor` with a worker's settings and security context.
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "plori.name" . }}-doctor
  labels: {{- include "plori.componentLabels" (list . "doctor") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "plori.pod" . | nindent 2 }}
  {{- include "plori.sandboxPod" . | indent 2 }}
  volumes:
    {{- include "plori.volumes" . | nindent 4 }}
    - {name: data, emptyDir: {}}
  containers:
    - args: [doctor]
      {{- include "plori.container" . | nindent 6 }}
        - {name: data, mountPath: /var/lib/plori}
      {{- include "plori.sandboxContainer" . | nindent 6 }}
