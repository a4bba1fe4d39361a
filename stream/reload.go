package stream

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/assay/assay/config"
	"github.com/assay/assay/rules"
)

// fanOut hands each new config to every gate. One that is still busy with an
// earlier config skips to the newest.
func fanOut(ctx context.Context, configs <-chan *config.Config, runners []*runner) {
	for {
		select {
		case <-ctx.Done():
			return
		case cfg, ok := <-configs:
			if !ok {
				return
			}
			for _, r := range runners {
				select {
				case <-r.configs:
				default:
				}
				r.configs <- cfg
			}
		}
	}
}

// reloadLoop readies new rules beside the running gate, which keeps its old
// ones until they have compiled and silver has been verified.
func (r *runner) reloadLoop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-r.started:
	}
	for {
		select {
		case <-ctx.Done():
			return
		case cfg := <-r.configs:
			if err := r.reload(ctx, cfg); err != nil && ctx.Err() == nil {
				r.log.Error("not reloaded; the old rules go on", "cause", err)
			}
		}
	}
}

func (r *runner) reload(ctx context.Context, cfg *config.Config) error {
	spec, err := cfg.Gate(r.spec.Name)
	if err != nil {
		return err
	}
	merges := func(g *config.Gate) bool { return g.Spec.Evolution == rules.EvolutionMerge }
	if !slices.Equal(spec.Bronze, r.spec.Bronze) || spec.Silver != r.spec.Silver || spec.Quarantine != r.spec.Quarantine ||
		merges(spec) != merges(r.spec) || !reflect.DeepEqual(cfg.Kafka, r.cfg.Kafka) {
		return errors.New("a change to `kafka:`, to a gate's topics, or to or from `evolution: merge` needs a restart")
	}
	p, err := newPlan(ctx, cfg, spec, r.o.Waive)
	if err != nil {
		return err
	}
	if p.same(r.latest.Load()) {
		return nil
	}
	if err := r.verifyExisting(ctx, p); err != nil {
		return err
	}
	r.latest.Store(p)
	select {
	case r.changed <- struct{}{}:
	default:
	}
	return nil
}

// same reports whether running p in place of q would change nothing.
func (p *plan) same(q *plan) bool {
	return p.ruleset.Hash() == q.ruleset.Hash() && maps.Equal(p.waived, q.waived) &&
		slices.Equal(p.spec.Spec.Sensitive, q.spec.Spec.Sensitive) && reflect.DeepEqual(p.cfg.Registry, q.cfg.Registry) &&
		slices.EqualFunc(p.ruleset.Rules(), q.ruleset.Rules(), func(a, b rules.Rule) bool {
			return a.Description == b.Description && a.VerifyExisting == b.VerifyExisting && a.VerifyIfCompacted == b.VerifyIfCompacted
		})
}
