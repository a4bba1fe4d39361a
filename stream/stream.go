// Package stream runs gates on Kafka, and works on what they have written.
//
// [Run] is the gate itself. It, [Replay] and [Repair] judge through one router
// and write through one transaction loop. [Audit] checks what they wrote.
package stream

import (
	"context"
	"log/slog"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/site"
)

var (
	// ErrData matches the errors for which the records are at fault: a `fail`
	// rule fired, or rows in silver break a rule with `verify_existing`.
	ErrData = site.ErrData
	// ErrUsage matches the errors for which the caller's request is at fault.
	ErrUsage = site.ErrUsage
)

// Target says which gate of a config a call is about.
type Target struct {
	// Gate may be empty if the config has only one.
	Gate string
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// gate is a gate on its cluster, with the means to judge and route.
type gate struct{ *site.Gate }

func (t Target) open(ctx context.Context, cfg *config.Config) (*gate, error) {
	g, err := site.Open(ctx, cfg, t.Gate, t.Logger)
	return &gate{g}, err
}
