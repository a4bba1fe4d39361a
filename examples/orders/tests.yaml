now: 2025-03-01T10:00:00Z

tests:
  - name: a good order reaches silver
    record: &good
      order_id: 1
      email: a@example.com
      amount: 49.90
      currency: EUR
      weight: 1.2
      placed_at: 2025-03-01T09:30:00Z
      address: {country: DE, zip: "10115"}
    route: silver
    violations: []

  - name: a refund is held back
    record: {<<: *good, amount: -5}
    route: quarantine
    violations: [valid_amount]

  - name: a missing amount is held back too
    record: {<<: *good, amount: null}
    route: quarantine
    violations: ["valid_amount:null"]

  - name: placeholders and debug fields are cleaned away
    record: {<<: *good, weight: -1, debug: true}
    value: {<<: *good, weight: null}

  - name: a clock may run five minutes fast, but not six
    record: {<<: *good, placed_at: "2025-03-01T10:06:00Z"}
    violations: [not_in_future]

  - name: only German postcodes are checked
    record: {<<: *good, address: {country: NL, zip: 1012 AB}}
    route: silver

  - name: orders in the test currency are dropped
    record: {<<: *good, currency: XTS}
    route: drop

  - name: broken JSON is quarantined
    record: '{"order_id": 1,'
    violations: [_decode]
