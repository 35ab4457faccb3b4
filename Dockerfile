# Not run by CI, and not yet run at all.

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package outboard-cli

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /data outboard
COPY --from=build /source/target/release/outboard /usr/local/bin/
USER outboard
WORKDIR /data
ENV OUTBOARD_STORE=/data/sessions.db OUTBOARD_LOG_FORMAT=json
VOLUME /data
EXPOSE 8787
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8787/healthz"]
ENTRYPOINT ["outboard"]
CMD ["serve", "--listen", "0.0.0.0:8787"]
