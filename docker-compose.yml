# docker compose up --build --scale worker=4
# Without TREX_API_KEY, the service makes a key at its first start and prints it once: docker compose logs api
name: entropic-trex

services:
  api:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:${TREX_PORT:-8000}:8000
    networks: [default, storage]
    environment:
      TREX_DATABASE_URL: postgresql://trex@postgres/trex
      # Apart from the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:-trex}
      TREX_REDIS_URL: redis://redis:6379/0
      TREX_BROKER_URL: redis://redis:6379/1
      TREX_API_KEY: ${TREX_API_KEY:-}
      TREX_WORKERS: ${TREX_WORKERS:-}
      TREX_RATE_LIMIT: ${TREX_RATE_LIMIT:-}
      TREX_RETENTION_DAYS: ${TREX_RETENTION_DAYS:-}
      TREX_LETTER_RETENTION_DAYS: ${TREX_LETTER_RETENTION_DAYS:-}
      TREX_LEASE_SECONDS: ${TREX_LEASE_SECONDS:-}
      TREX_LOG_LEVEL: ${TREX_LOG_LEVEL:-}
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started

  worker:
    build: .
    command: [trex, worker]
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    networks: [storage]
    environment:
      TREX_DATABASE_URL: postgresql://trex@postgres/trex
      PGPASSWORD: ${POSTGRES_PASSWORD:-trex}
      TREX_BROKER_URL: redis://redis:6379/1
      TREX_LEASE_SECONDS: ${TREX_LEASE_SECONDS:-}
      # One process a container, so that --scale gives the number of cores in use.
      TREX_WORKERS: 1
    # The image's check asks an HTTP port, which a worker does not have.
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started

  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [storage]
    environment:
      POSTGRES_USER: trex
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-trex}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trex]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    networks: [storage]
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-lru]

networks:
  # Postgres and Redis publish no port, and only the containers on this network reach them.
  storage:
    internal: true

volumes:
  postgres:
