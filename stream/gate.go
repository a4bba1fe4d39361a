// Package stream runs gates on Kafka, and works on what they have written.
//
// [Run] is the gate itself. [Open] gives a [Gate], whose methods are the
// commands: replay, repair, status and the rest. All of them judge through one
// router and write through one transaction loop.
package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/internal/kafka"
	"github.com/assay/assay/internal/layout"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/quarantine"
)

var (
	// ErrData matches the errors for which the records are at fault: a `fail`
	// rule fired, or rows in silver break a rule with `verify_existing`.
	ErrData = errors.New("the data is at fault")
	// ErrUsage matches the errors for which the caller's request is at fault.
	ErrUsage = errors.New("the request is at fault")
)

// blamed is an error that matches ErrData or ErrUsage, without saying so.
type blamed struct {
	error
	on error
}

func (b blamed) Is(target error) bool { return target == b.on }
func (b blamed) Unwrap() error        { return b.error }

func blame(on, err error) error { return offsets.Permanent(blamed{err, on}) }

// patience is how long a command that is meant to end goes on failing.
const patience = 45 * time.Second

// Gate is one gate of a config, on its cluster.
type Gate struct {
	cfg     *config.Config
	spec    *config.Gate
	names   layout.Names
	cluster *offsets.Cluster
	log     *slog.Logger
	// instance names this process in events and in the group.
	instance string
	// topics is read by the producer's goroutines too.
	topics atomic.Pointer[layout.Found]
}

// Open connects to the named gate, which may be "" if the config has only one.
// A nil logger is slog's default.
func Open(ctx context.Context, cfg *config.Config, name string, log *slog.Logger) (*Gate, error) {
	spec, err := cfg.Gate(name)
	if err != nil {
		return nil, blame(ErrUsage, err)
	}
	g, err := newGate(cfg, spec, cfg.Limits.Memory, log)
	if err != nil {
		return nil, err
	}
	if err := g.reach(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func newGate(cfg *config.Config, spec *config.Gate, memory int64, log *slog.Logger) (*Gate, error) {
	cluster, err := newCluster(cfg, memory)
	if err != nil {
		return nil, err
	}
	if log == nil {
		log = slog.Default()
	}
	host, _ := os.Hostname()
	return &Gate{
		cfg: cfg, spec: spec, names: layout.Of(cfg, spec), cluster: cluster,
		log: log.With("gate", spec.Name), instance: fmt.Sprintf("%s-%d", host, os.Getpid()),
	}, nil
}

func newCluster(cfg *config.Config, memory int64) (*offsets.Cluster, error) {
	if len(cfg.Kafka.Brokers) == 0 {
		return nil, blame(ErrUsage, fmt.Errorf("%s names no brokers: add `kafka: {brokers: [host:port]}`, or try the config with `assay dev`", cfg.Path))
	}
	opts, err := kafka.Options(cfg.Kafka)
	if err != nil {
		return nil, err
	}
	return offsets.NewCluster(opts, memory)
}

// Close closes the gate's connections.
func (g *Gate) Close() { g.cluster.Close() }

func (g *Gate) reach(ctx context.Context) error {
	err := kafka.Reach(ctx, g.cluster.Client(), g.cfg.Kafka.Brokers)
	if kafka.Denied(err) {
		return offsets.Permanent(err)
	}
	return err
}

// ensureTopics creates and checks the topics, and reports whether what a client
// may have cached about them has changed since the last call.
func (g *Gate) ensureTopics(ctx context.Context) (changed bool, err error) {
	found, err := layout.Ensure(ctx, g.cluster, g.cfg, g.spec)
	if err != nil {
		return false, err
	}
	before := g.topics.Swap(found)
	if before == nil {
		for _, warning := range found.Warnings {
			g.log.Warn(warning)
		}
		return false, nil
	}
	return !maps.EqualFunc(before.Topics, found.Topics, func(a, b offsets.Topic) bool {
		return a.ID == b.ID && a.Partitions == b.Partitions && batchBytes(a) == batchBytes(b)
	}), nil
}

// findTopics looks the topics up for a command that creates none.
func (g *Gate) findTopics(ctx context.Context) error {
	found, err := layout.Find(ctx, g.cluster, g.cfg, g.spec)
	if err != nil {
		return err
	}
	g.topics.Store(found)
	// A unique rule may be newer than the gate's last run. Whoever needs its topic creates it.
	found.Missing = slices.DeleteFunc(found.Missing, func(n layout.Need) bool { return n.Name == g.names.State })
	if len(found.Missing) > 0 {
		return offsets.Permanent(fmt.Errorf("topic %s does not exist: has gate %s run on this cluster?", found.Missing[0].Name, g.spec.Name))
	}
	return nil
}

func (g *Gate) topic(name string) offsets.Topic { return g.topics.Load().Topics[name] }

func batchBytes(t offsets.Topic) int64 { return t.Number("max.message.bytes", 1_000_012) }

// keyed reports whether a record replaces its key's last.
func (g *Gate) keyed() bool { return g.spec.Keyed || g.topic(g.spec.Silver).Compacted() }

func (g *Gate) store() quarantine.Store {
	return quarantine.Store{Cluster: g.cluster, Gate: g.spec.Name, Topic: g.spec.Quarantine, Resolutions: g.names.Resolutions}
}

func (g *Gate) newWriter(name string) *offsets.Writer {
	return &offsets.Writer{
		Cluster: g.cluster, TransactionalID: g.names.TransactionalID(name), Log: g.log,
		BatchBytes: func(topic string) int64 { return batchBytes(g.topic(topic)) },
	}
}

func (g *Gate) group(hold offsets.Hold, ruleset string) *offsets.Group {
	return &offsets.Group{
		Name: g.names.Group, Topics: g.spec.Bronze,
		Card: offsets.Card{Hold: hold, Name: g.instance, Ruleset: ruleset, Since: time.Now()},
	}
}

// resume begins a turn in the group.
func (g *Gate) resume(ctx context.Context, turn *offsets.Turn) (*offsets.Resumed, error) {
	changed, err := g.ensureTopics(ctx)
	if err != nil {
		return nil, err
	}
	if changed {
		return nil, turn.Reopen()
	}
	start := offsets.Start{Latest: g.spec.Start.Latest, At: g.spec.Start.At}
	return turn.Resume(ctx, g.names.Checkpoint, g.topics.Load().Topics, start)
}

// command runs a command's work, under a transactional id that it shares with
// every other run of its kind. With hold, it has the gate to itself, and work
// is given the checkpoints.
func (g *Gate) command(ctx context.Context, kind string, hold bool, work func(context.Context, *offsets.Turn, *offsets.Resumed) error) error {
	w := g.newWriter(kind)
	w.Exclusive, w.Patience = true, patience
	if hold {
		w.Group = g.group(offsets.CommandHold, "")
	}
	return w.Serve(ctx, func(ctx context.Context, turn *offsets.Turn) error {
		if !hold {
			return work(ctx, turn, nil)
		}
		if len(turn.Partitions) == 0 {
			g.log.Info("waiting for another command to give up its hold on the gate")
			<-ctx.Done()
			return context.Cause(ctx)
		}
		resumed, err := g.resume(ctx, turn)
		if err != nil {
			return err
		}
		return work(ctx, turn, resumed)
	})
}

// event returns an event of this gate and instance, as of now.
func (g *Gate) event(kind events.Type, ruleset string) events.Event {
	return events.Event{Type: kind, Gate: g.spec.Name, Instance: g.instance, Ruleset: ruleset}.Stamped()
}

func (g *Gate) publish(t *offsets.Txn, e events.Event) error {
	return offsets.Put(t, g.names.Events, "", e)
}
