# One machine, with the managed Postgres. Put PLORI_* and LLM_* settings in deploy/.env, then:
#   docker compose --file deploy/compose.yaml up --detach
name: plori

services:
  plori:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file:
      - path: .env
        required: false
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/var/lib/plori
    # The sandbox makes user namespaces and mounts its own /proc, which Docker's default profiles forbid.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
      - no-new-privileges=true
    cap_drop: [ALL]
    # The container gets no cgroup to divide, so these limits are shared by all its runs.
    mem_limit: 8g
    pids_limit: 8192
    stop_grace_period: 45s
    restart: unless-stopped

volumes:
  data:
