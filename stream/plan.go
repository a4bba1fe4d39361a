package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/references"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/rules"
	"github.com/assay/assay/schemas"
)

// plan is the part of a gate's config that a reload can change.
type plan struct {
	cfg      *config.Config
	spec     *config.Gate
	ruleset  *rules.Ruleset
	resolver schemas.Resolver
	parents  *references.Set // nil until readFiles
	waived   map[offsets.Source]bool
	// verified has the digests of the rules that silver is known to meet.
	verified []string
	// refused says that silver broke these rules at the start. It may be mended since.
	refused bool
}

func newPlan(ctx context.Context, cfg *config.Config, spec *config.Gate, waive []string) (*plan, error) {
	p := &plan{cfg: cfg, spec: spec, waived: map[offsets.Source]bool{}}
	for _, id := range slices.Concat(spec.Waive, waive) {
		source, err := offsets.ParseSource(id)
		if err != nil {
			return nil, blame(ErrUsage, err)
		}
		p.waived[source] = true
	}
	var err error
	if p.resolver, err = cfg.Resolver(); err != nil {
		return nil, offsets.Permanent(err)
	}
	p.ruleset, err = cfg.Ruleset(ctx, spec)
	// A subject may be registered later, as the registry may come back.
	if err != nil && !errors.Is(err, schemas.ErrRegistryUnavailable) && !errors.Is(err, schemas.ErrNoSuchSchema) {
		return nil, offsets.Permanent(err)
	}
	return p, err
}

// streamable refuses a rule whose verdict would depend on where a transaction
// happened to end.
func streamable(spec *config.Gate) error {
	for _, rule := range spec.Spec.Rules {
		if rule.NeedsBatch() {
			return blame(ErrUsage, fmt.Errorf("%s: rule %q looks across rows, and a stream has no batch to give it. "+
				"Run it with `assay check`, or as a rule of a view under `views:`; in a gate, use `unique`, `references` or `alarm`", rule.Source, rule.Name))
		}
	}
	return nil
}

// forSilver returns the rules for rows that are in silver already. Those have
// been cleaned, and a second cleaning could change them again.
func (p *plan) forSilver(ctx context.Context) (*rules.Ruleset, error) {
	if len(p.spec.Spec.Clean) == 0 {
		return p.ruleset, nil
	}
	spec := *p.spec
	spec.Spec.Clean = nil
	return p.cfg.Ruleset(ctx, &spec)
}

// The notes that a gate keeps beside its checkpoints.
const (
	noteVersion = 1
	rulesetKey  = "ruleset"
	failureKey  = "failure"
)

// rulesetNote says which rules the gate last began to run.
type rulesetNote struct {
	Version  int               `json:"version"`
	Hash     string            `json:"hash"`
	Digests  map[string]string `json:"digests"`
	Verified []string          `json:"verified,omitempty"`
}

func (p *plan) note() rulesetNote {
	return rulesetNote{noteVersion, p.ruleset.Hash(), p.ruleset.Digests(), p.verified}
}

func (g *Gate) lastRuleset(ctx context.Context) (rulesetNote, error) {
	ledger, err := g.cluster.ReadLedger(ctx, g.names.Checkpoint)
	if err != nil {
		return rulesetNote{}, err
	}
	return offsets.Note[rulesetNote](ledger, rulesetKey, noteVersion)
}

// differences names the rules that were added, removed or changed.
func differences(before, after map[string]string) []string {
	all := maps.Clone(after)
	maps.Copy(all, before)
	var names []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch was, is := before[name], after[name]; {
		case was == is:
		case was == "":
			names = append(names, name+" (added)")
		case is == "":
			names = append(names, name+" (removed)")
		default:
			names = append(names, name+" (changed)")
		}
	}
	return names
}
