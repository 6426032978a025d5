image:
  # Required. Build it from deploy/Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullSecrets: []

# Required. The name that browsers and runners reach the service by, over HTTPS.
host: ""

# Required. A Secret with PLORI_DATABASE_URL and PLORI_SECRET, and any of LLM_API_KEY, PLORI_GITHUB_CLIENT_SECRET and
# PLORI_SECRET_PREVIOUS.
existingSecret: ""

# Any other variable in docs/operations.md, such as PLORI_TRUSTED_OWNERS, LLM_BASE_URL, LLM_MODEL or HTTPS_PROXY.
settings:
  # Low enough that work queues, and more workers start, before one runs out of memory.
  PLORI_WORKER_RUNS: 16
  # Below worker.storage.size, with room for the sandboxes' own writes.
  PLORI_DISKS_MB: 61440

# A ConfigMap whose ca.crt is trusted besides the system's authorities.
caConfigMap: ""

api:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

worker:
  replicas: 2
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 16Gi}
  storage:
    size: 100Gi
    className: ""
  # Off, the pod gets a user namespace of its own (Kubernetes 1.33 or later), and its runs share the pod's limits.
  # On, each sandbox has its own limits, which PLORI_ALLOWED_OWNERS=* requires. Use it with a runtime class.
  privileged: false
  # gVisor or Kata, for a service that reviews strangers' code.
  runtimeClassName: ""
  nodeSelector: {}
  tolerations: []
  # Follows the queue. Needs a metrics adapter that offers max(plori_runs_startable) as an external metric of that name.
  autoscaling:
    enabled: false
    maxReplicas: 10
    queuedRunsPerWorker: 2

ingress:
  enabled: true
  className: ""
  # Polls wait for up to 50 s, so the controller's read timeout must be longer.
  annotations: {}
  # By default, RELEASE-tls.
  tlsSecret: ""

networkPolicy:
  enabled: true
  # Who may scrape metrics.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Besides DNS and public HTTPS: the database, and any proxy, internal GitHub, model or mirror.
  egress:
    - ports: [{port: 5432}]
