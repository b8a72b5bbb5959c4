# A cluster on one machine: two listeners, workers, PostgreSQL and Redis. docs/deploying.md has the steps.

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: {core: 0}  # a core dump would hold patients' data
  networks: [inside]

x-urls: &urls
  ECHONODE_CLUSTER__DATABASE_URL: postgresql://echonode:${POSTGRES_PASSWORD:?set it in .env}@postgres/echonode
  ECHONODE_CLUSTER__BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0

x-member: &member
  <<: *locked-down
  image: echonode
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  stop_grace_period: 60s  # keep this above workers.drain_seconds
  environment: *urls
  tmpfs: [/tmp]
  volumes:
    - ${CONFIG_DIR:-/etc/echonode}:/etc/echonode:ro
    - archive:/var/lib/echonode
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-listener: &listener
  <<: *member
  command: [serve]
  networks: [inside, outside]
  environment:
    <<: *urls
    ECHONODE_WEB__HOST: 0.0.0.0  # which the node allows only with web.certificate or web.proxies

services:
  listener-1:
    <<: *listener
    ports:
      - ${DICOM_ADDRESS:-127.0.0.1}:11112:11112
      - ${WEB_ADDRESS:-127.0.0.1}:8443:8080

  listener-2:
    <<: *listener
    ports:
      - ${DICOM_ADDRESS:-127.0.0.1}:11113:11112
      - ${WEB_ADDRESS:-127.0.0.1}:8444:8080

  worker:
    <<: *member
    command: [worker]
    scale: 2

  postgres:
    <<: *locked-down
    image: postgres:15-bookworm
    user: postgres
    # An error's detail can quote a row.
    command: [postgres, -c, log_error_verbosity=terse, -c, max_connections=300]
    environment:
      POSTGRES_USER: echonode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    shm_size: 256m
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["index:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first makes the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, echonode]
      interval: 5s
      retries: 24

  redis:
    <<: *locked-down
    image: redis:7.0-bookworm
    user: redis
    # It saves nothing: what is due is in PostgreSQL.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]

networks:
  inside: {internal: true}
  outside: {}

volumes:
  archive: {}
  index: {}
