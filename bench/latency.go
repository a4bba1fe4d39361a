package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	recordGap     = time.Second / 10_000
	latencyWarmUp = time.Second
)

func (b *bench) latency(ctx context.Context) error {
	assay, err := b.assayWith(ctx, "assay", b.gate)
	if err != nil {
		return err
	}
	limit, err := b.bareCopy(ctx)
	if err != nil {
		return err
	}
	var p99s [2][]float64
	for round := range b.runs {
		for i, c := range []contender{assay, limit} {
			delays, err := b.delays(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.label, err)
			}
			p50, p99 := median(delays), delays[len(delays)*99/100]
			log.Printf("%s, run %d: p50 %.0f ms, p99 %.0f ms over %d records", c.label, round+1, p50, p99, len(delays))
			p99s[i] = append(p99s[i], p99)
		}
	}
	b.report.atMost("p99 to committed silver at 10,000 records/s (target: the bare copy's)", median(p99s[0]), median(p99s[1]), milliseconds)
	return nil
}

// delays feeds a contender at a steady rate. It returns, sorted, the milliseconds from when each
// record was due to be sent until a read_committed consumer had it, so a late sender hides nothing.
func (b *bench) delays(ctx context.Context, c contender) ([]float64, error) {
	r, err := b.startCaughtUp(ctx, c)
	if err != nil {
		return nil, err
	}
	defer r.stop()
	w, err := b.newWriter(kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer w.Close()
	reader, err := kgo.NewClient(kgo.SeedBrokers(b.brokers...), kgo.ConsumeTopics(r.silver()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	began := time.Now()
	due := func(record int) time.Time { return began.Add(time.Duration(record) * recordGap) }
	first, last := int(latencyWarmUp/recordGap), int((latencyWarmUp+b.latencyFor)/recordGap)
	reading, stopReading := context.WithCancel(ctx)
	var feeder errgroup.Group
	feeder.Go(func() error {
		defer stopReading()
		for r.bronze.records < last && ctx.Err() == nil {
			if time.Now().Before(due(r.bronze.records)) {
				time.Sleep(time.Millisecond)
			} else {
				w.add(ctx, r.bronze)
			}
		}
		if err := w.finish(ctx); err != nil {
			return err
		}
		_, err := r.await(ctx, last)
		time.Sleep(300 * time.Millisecond) // for the last commit to reach the reader
		return err
	})
	var delays []float64
	for reading.Err() == nil {
		fetches := reader.PollFetches(reading)
		now := time.Now()
		fetches.EachRecord(func(out *kgo.Record) {
			if n := r.bronze.origin(out); n >= first {
				delays = append(delays, now.Sub(due(n)).Seconds()*1000)
			}
		})
	}
	if err := feeder.Wait(); err != nil {
		return nil, err
	}
	if len(delays) == 0 {
		return nil, errors.New("no record reached silver")
	}
	slices.Sort(delays)
	return delays, nil
}
