image: {repository: plori, tag: edge, pullSecrets: [{name: pull}]}
host: review.example.com
existingSecret: plori
caConfigMap: corporate-ca
settings:
  PLORI_ALLOWED_OWNERS: "*"
  PLORI_TRUSTED_OWNERS: [acme, acme-labs]
  PLORI_MAX_RUN_TOKENS: 3000000
  PLORI_FREE_RUNS_PER_REPO: 0
worker:
  privileged: true
  runtimeClassName: kata
  storage: {className: fast}
  nodeSelector: {pool: sandboxes}
  tolerations: [{key: sandboxes, operator: Exists}]
  autoscaling: {enabled: true}
ingress:
  className: nginx
  annotations: {cert-manager.io/cluster-issuer: public}
