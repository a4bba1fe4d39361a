package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
)

// sample is what draining a backlog cost. NaN means that the input was too short to time.
type sample struct {
	rate float64 // records a second
	cpu  float64 // µs a record
	peak float64 // MiB
}

// entry is a contender and its input.
type entry struct {
	contender
	bronze *topic
}

// race runs the entries in turn, round after round, so that a slow spell of the
// machine falls on them all. It returns their medians. The first round's output is
// checked, and those that judge must agree on every record.
func (b *bench) race(ctx context.Context, rounds int, entries ...entry) ([]sample, error) {
	samples := make([][]sample, len(entries))
	var (
		agreed  routing
		witness string
	)
	for round := range rounds {
		for i, e := range entries {
			s, routes, err := b.drain(ctx, e, round == 0)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.label, err)
			}
			log.Printf("%s, run %d: %.0f records/s, %.2f µs of CPU each, %.0f MiB", e.label, round+1, s.rate, s.cpu, s.peak)
			samples[i] = append(samples[i], s)
			if round > 0 || !e.judges {
				continue
			}
			if agreed == nil {
				agreed, witness = routes, e.label
			}
			if n := agreed.firstDifference(routes); n >= 0 {
				return nil, fmt.Errorf("record %d is %s by %s, but %s by %s",
					n%len(e.bronze.values)+1, agreed[n], witness, routes[n], e.label)
			}
		}
	}
	medians := make([]sample, len(entries))
	for i, runs := range samples {
		medians[i] = medianOf(runs)
	}
	return medians, nil
}

func medianOf(runs []sample) sample {
	var rate, cpu, peak []float64
	for _, s := range runs {
		rate, cpu, peak = append(rate, s.rate), append(cpu, s.cpu), append(peak, s.peak)
	}
	return sample{median(rate), median(cpu), median(peak)}
}

// drain runs a contender through a full backlog. The first 40% is its warm-up.
func (b *bench) drain(ctx context.Context, e entry, check bool) (s sample, routes routing, err error) {
	r, err := b.start(ctx, e.contender, e.bronze)
	if err != nil {
		return s, nil, err
	}
	defer b.discard(ctx, r.silver(), r.quarantine())
	defer r.stop()
	warm, err := r.await(ctx, max(1, e.bronze.records*2/5))
	if err != nil {
		return s, nil, err
	}
	end, err := r.await(ctx, e.bronze.records)
	if err != nil {
		return s, nil, err
	}
	s.rate, s.cpu = math.NaN(), math.NaN()
	if timed := float64(end.records - warm.records); timed > 0 {
		s.rate, s.cpu = timed/end.at.Sub(warm.at).Seconds(), float64((end.cpu-warm.cpu).Microseconds())/timed
	}
	if s.peak, err = r.memory("VmHWM"); err != nil || !check {
		return s, nil, err
	}
	r.stop()
	if routes, err = readRouting(ctx, r.job); err != nil {
		return s, nil, err
	}
	log.Printf("%s: checked: %s", e.label, routes.summary())
	if !e.judges && slices.Contains(routes, dropped) {
		err = fmt.Errorf("record %d was lost", slices.Index(routes, dropped))
	}
	return s, routes, err
}

func median(xs []float64) float64 {
	slices.Sort(xs)
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}
