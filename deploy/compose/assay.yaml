# The defaults reach the playground from the host, so this works beside it:
#   assay status -c deploy/compose/assay.yaml
kafka:
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
registry:
  url: "${REGISTRY_URL:-http://localhost:8081}"
gates:
  - name: orders
    bronze: orders.bronze
    silver: orders.silver
    quarantine: orders.quarantine
    schema:
      columns:
        order_id: BIGINT NOT NULL
        amount: DECIMAL(10,2)
        currency: STRING
        channel: STRING
        placed_at: TIMESTAMP
    rules:
      - name: valid_amount
        expr: amount >= 0
        description: A missing amount is a violation too.
      - name: known_currency
        sql: currency IN ('EUR', 'GBP', 'USD')
      - name: real_order
        expr: channel != "test"
        on_violation: drop
      - name: usual_amount
        expr: amount < 450
        on_violation: warn
        on_null: pass
