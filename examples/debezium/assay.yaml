# yaml-language-server: $schema=../../docs/assay.schema.json
#
# A table's constraints, run on its change stream. From this folder:
#   assay check changes.jsonl
#   assay test tests.yaml
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

gates:
  - name: products
    bronze: shop.public.products
    silver: products.silver
    quarantine: products.quarantine

    # Schema and rules see the row in `after`. Deletes pass unjudged, and silver
    # keeps the whole change event.
    envelope: debezium

    schema:
      columns:
        id: BIGINT NOT NULL
        name: STRING
        price: DECIMAL(10,2) # the connector has decimal.handling.mode=string
        updated_at: BIGINT # microseconds since the epoch
      evolution: ignore

    rules:
      # Delta's constraints would stop the gate; here a bad row is set aside.
      - {suite: products.sql, on_violation: quarantine}

      - name: not_in_future
        sql: timestamp_micros(updated_at) <= current_timestamp()

      - name: no_price_jump
        description: Needs the old row, so on PostgreSQL `REPLICA IDENTITY FULL`.
        when: _meta.op = 'u'
        sql: price <= 2 * CAST(_meta.before.price AS DECIMAL(10,2))
        on_null: pass
        on_violation: warn
