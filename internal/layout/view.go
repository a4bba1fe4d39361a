package layout

import "github.com/assay/assay/config"

// ViewIDs returns a view's transactional ids: the one under which it publishes,
// and the one under which it tells its gate's topics how that went. The second
// has a short timeout, so a refresh that is killed never holds up the gate.
func ViewIDs(cfg *config.Config, view *config.View) (refresh, outcome string) {
	names := Names{Group: cfg.Kafka.Prefix + view.Name}
	return names.TransactionalID("refresh"), names.TransactionalID("outcome")
}

// Gold returns the topic that a view with `gold:` writes.
func Gold(view *config.View) Need {
	return Need{Name: view.Gold, Purpose: "gold", Keeps: KeepsLatest, Partitions: 1, Settings: map[string]string{"cleanup.policy": "compact"}}
}
