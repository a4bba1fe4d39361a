# yaml-language-server: $schema=../../docs/assay.schema.json
#
# From this folder:
#   assay check orders.jsonl       judge the sample records
#   assay test tests.yaml          run the rule tests
#   assay dev --load orders.jsonl  gate them on an embedded broker
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

gates:
  - name: orders
    bronze: orders.bronze
    silver: orders.silver
    quarantine: orders.quarantine
    sensitive: [email]

    clean:
      # The old till sends -1 for a parcel that was not weighed.
      - {column: weight, sql: "nullif(weight, -1)"}
      - {remove: [debug]}

    schema:
      columns:
        order_id: BIGINT NOT NULL
        email: STRING
        amount: DECIMAL(10,2)
        currency: STRING
        weight: DOUBLE
        placed_at: TIMESTAMP
        address: STRUCT<country:STRING, zip:STRING>

    rules:
      - name: valid_amount
        expr: amount >= 0
        description: Refunds belong in **orders.refunds**.

      - name: not_in_future
        sql: placed_at <= current_timestamp() + INTERVAL 5 MINUTES

      - name: german_zip
        sql: address.zip RLIKE '^[0-9]{5}$'
        when: address.country = 'DE'

      - name: light_enough
        sql: weight <= {limit}
        with: {limit: 31.5}
        on_null: pass
        on_violation: warn

      - suite: rules/pipeline.sql
