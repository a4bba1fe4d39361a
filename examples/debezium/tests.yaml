now: 2025-03-01T10:00:00Z

tests:
  - name: an insert is judged by its new row
    record:
      op: c
      after: &kettle {id: 1, name: kettle, price: "24.90", updated_at: 1740821400000000}
    route: silver
    violations: []

  - name: a free product is set aside
    record: {op: c, after: {<<: *kettle, price: "0.00"}}
    route: quarantine
    violations: [positive_price]

  - name: a price that leaps is flagged
    record: {op: u, before: *kettle, after: {<<: *kettle, price: "249.00"}}
    route: silver
    violations: [no_price_jump]

  - name: a delete passes
    record: {op: d, before: *kettle, after: null}
    route: silver

  - name: so does the tombstone after it
    key: {id: 1}
    tombstone: true
    route: silver
