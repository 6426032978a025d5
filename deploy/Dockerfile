# From the checkout's root: docker build --file deploy/Dockerfile --tag plori .
FROM rust:1.95-trixie AS toolchain

FROM toolchain AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/plori /plori

# Reviewed code is built and tested with the toolchains in this image. For others, build an image on top of it.
FROM node:24-trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-common \
    && sed -i 's/^# *create_main_cluster.*/create_main_cluster = false/' /etc/postgresql-common/createcluster.conf \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates curl git postgresql tini \
        build-essential default-jdk-headless golang-go libssl-dev maven pkg-config python3-dev python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir --break-system-packages uv \
    && npm install --global pnpm \
    && useradd --uid 10001 --home-dir /var/lib/plori plori \
    && install --directory --owner plori --group plori --mode 700 /var/lib/plori
COPY --from=toolchain /usr/local/rustup /usr/local/rustup
COPY --from=toolchain /usr/local/cargo /usr/local/cargo
COPY --from=build /plori /usr/local/bin/plori

ENV PATH=/usr/local/cargo/bin:$PATH \
    RUSTUP_HOME=/usr/local/rustup \
    PLORI_DATA_DIR=/var/lib/plori \
    PLORI_LISTEN=0.0.0.0:8080
USER 10001:10001
# The sandbox's overlays cannot live on the container's own overlay.
VOLUME /var/lib/plori
EXPOSE 8080
HEALTHCHECK --start-period=30s CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["tini", "--", "plori"]
CMD ["serve"]
