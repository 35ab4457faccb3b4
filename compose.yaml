# The server on PostgreSQL. Not run by CI, and not yet run at all. docs/server.md has the commands.

services:
  outboard:
    build: .
    environment:
      OUTBOARD_TOKEN: ${OUTBOARD_TOKEN:?set it in .env}
      OUTBOARD_STORE: postgres://outboard:${POSTGRES_PASSWORD:?set it in .env}@postgres/outboard
      # These are passed on if they are set.
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    ports: ["127.0.0.1:8787:8787"]
    depends_on:
      postgres: { condition: service_healthy }
    # Running turns get 25 seconds to end.
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: outboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "outboard"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
