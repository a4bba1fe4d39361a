# A playground: Kafka, a schema registry, a producer of sample orders, and the gate.
# Nothing here is secured, so every port is published on loopback only.
services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  # The sample orders are plain JSON. The registry is for trying `format: avro`.
  registry:
    image: confluentinc/cp-schema-registry:8.1.0
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:19092
    depends_on:
      kafka: {condition: service_healthy}

  # The gate creates its outputs, but never bronze.
  bronze:
    image: apache/kafka:4.4.0
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: [--bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, orders.bronze, --partitions, "3"]
    depends_on:
      kafka: {condition: service_healthy}

  producer:
    image: apache/kafka:4.4.0
    init: true
    entrypoint: [bash, -c]
    command:
      - bash /sample/orders.sh | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic orders.bronze
    volumes: ["./deploy/compose:/sample:ro"]
    depends_on:
      bronze: {condition: service_completed_successfully}

  assay:
    build: .
    command: [run, --instance, compose, --listen, "0.0.0.0:9464", --ui, "0.0.0.0:8080"]
    ports: ["127.0.0.1:9464:9464", "127.0.0.1:8080:8080"]
    environment:
      KAFKA_BROKERS: kafka:19092
      REGISTRY_URL: http://registry:8081
      ASSAY_UI_TOKEN: ${ASSAY_UI_TOKEN:-only-for-this-playground}
    # The folder, not the file, so that an edit is seen and reloaded.
    volumes: ["./deploy/compose:/etc/assay:ro"]
    healthcheck:
      test: [CMD, /usr/local/bin/assay, health]
      interval: 10s
    restart: on-failure
    stop_grace_period: 45s
    depends_on:
      bronze: {condition: service_completed_successfully}
      registry: {condition: service_started}
