# Kafka, Redis, two workers and a simulated feed: docker compose up --build
# The dashboard is at http://127.0.0.1:8765/. Its token is STREAM_HAWKES_TOKEN, or "local-demo".
name: stream-hawkes

x-product: &product
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    STREAM_HAWKES_KAFKA: kafka:19092
    STREAM_HAWKES_REDIS: redis://redis:6379
    STREAM_HAWKES_TOKEN: ${STREAM_HAWKES_TOKEN:-local-demo}
  init: true
  logging: { driver: local }
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-worker: &worker
  <<: *product
  command: [worker]
  stop_grace_period: 60s
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import os, urllib.request as http;
        [http.urlopen(f"http://127.0.0.1:{os.environ['STREAM_HAWKES_PORT']}/{probe}")
        for probe in ("readyz", "healthz")]
    interval: 5s
    timeout: 5s
    start_period: 120s

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 3s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory, 2gb, --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      # While it loads its data, Redis answers with an error and redis-cli still succeeds.
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s
      start_period: 60s
    restart: unless-stopped

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8765:8765"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8766:8765"]

  feed:
    <<: *product
    entrypoint: [entrypoint, sh, -c]
    command: ["stream-hawkes simulate --live --posts-per-hour 5000 | stream-hawkes publish -"]
    depends_on:
      worker-1: { condition: service_healthy }

volumes:
  kafka:
  redis:
