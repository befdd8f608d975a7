# PostgreSQL, and one broker with its worker or else the HTTP API, for trying acklast on one machine:
#   docker compose --profile kafka|amqp|nats|api up --build
# The passwords are public and the ports are open to this machine only.
name: acklast

x-worker: &worker
  restart: unless-stopped
  # A blocked worker gives up 20 s after SIGTERM.
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]

x-database: &database
  DATABASE_URL: postgres://acklast:acklast@postgres/acklast

x-healthy: &healthy
  condition: service_healthy

x-probe: &probe
  interval: 5s
  timeout: 20s
  retries: 30

services:
  postgres:
    image: postgres:18.6
    environment:
      POSTGRES_USER: acklast
      POSTGRES_PASSWORD: acklast
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host=127.0.0.1, --username=acklast]

  kafka:
    profiles: [kafka]
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, "--bootstrap-server=kafka:19092", --list]

  rabbitmq:
    profiles: [amqp]
    image: rabbitmq:4.2.5
    # RabbitMQ files its data under the host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: acklast
      RABBITMQ_DEFAULT_PASS: acklast
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      <<: *probe
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5672"]

  nats:
    profiles: [nats]
    image: nats:2.15.3-alpine
    command: [--jetstream, --store_dir=/data, --http_port=8222]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]

  kafka-worker:
    <<: *worker
    profiles: [kafka]
    build: { context: ., args: { BROKER: kafka } }
    environment:
      <<: *database
      BROKER_URL: kafka://kafka:19092
    ports: ["127.0.0.1:9464:9464"]
    depends_on: { postgres: *healthy, kafka: *healthy }

  amqp-worker:
    <<: *worker
    profiles: [amqp]
    build: { context: ., args: { BROKER: amqp } }
    environment:
      <<: *database
      BROKER_URL: amqp://acklast:acklast@rabbitmq
    ports: ["127.0.0.1:9465:9464"]
    depends_on: { postgres: *healthy, rabbitmq: *healthy }

  nats-worker:
    <<: *worker
    profiles: [nats]
    build: { context: ., args: { BROKER: nats } }
    environment:
      <<: *database
      BROKER_URL: nats://nats:4222
    ports: ["127.0.0.1:9466:9464"]
    depends_on: { postgres: *healthy, nats: *healthy }

  api:
    <<: *worker
    profiles: [api]
    build: { context: ., target: api }
    environment:
      <<: *database
      ACKLAST_API_TOKEN: only-for-a-trial
    ports: ["127.0.0.1:8080:8080"]
    depends_on: { postgres: *healthy }

volumes:
  postgres:
  kafka:
  rabbitmq:
  nats:
