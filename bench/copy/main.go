// Command copy is the benchmark's limit: a transactional copy from one topic to
// another that adds the source header and never looks at a record.
//
//	copy BROKERS GROUP FROM TO
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const commitInterval = 100 * time.Millisecond

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: copy BROKERS GROUP FROM TO")
	}
	if err := run(strings.Split(os.Args[1], ","), os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(brokers []string, group, from, to string) error {
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer cancel()
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(from), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.TransactionalID(group), kgo.DefaultProduceTopic(to),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	if err != nil {
		return err
	}
	defer session.Close()
	for stopped.Err() == nil {
		if err := transact(stopped, session); err != nil {
			return err
		}
	}
	return nil
}

// transact copies what arrives within commitInterval of the first record.
func transact(stopped context.Context, session *kgo.GroupTransactSession) error {
	const pollSize = 10_000
	ctx := context.WithoutCancel(stopped)
	fetches := session.PollRecords(stopped, pollSize)
	if fetches.Empty() {
		return fetchError(fetches)
	}
	if err := session.Begin(); err != nil {
		return err
	}
	var refused atomic.Pointer[error]
	promise := func(_ *kgo.Record, err error) {
		if err != nil {
			refused.Store(new(err))
		}
	}
	interval, cancel := context.WithTimeout(stopped, commitInterval)
	defer cancel()
	for {
		if err := fetchError(fetches); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			prefix := p.Topic + "/" + strconv.Itoa(int(p.Partition)) + "/"
			text := make([]byte, 0, len(p.Records)*(len(prefix)+8))
			headers := make([]kgo.RecordHeader, len(p.Records))
			for i, r := range p.Records {
				start := len(text)
				text = strconv.AppendInt(append(text, prefix...), r.Offset, 10)
				headers[i] = kgo.RecordHeader{Key: "assay.source", Value: text[start:]}
				r.Topic, r.Headers = "", append(headers[i:i+1:i+1], r.Headers...)
				session.Produce(ctx, r, promise)
			}
		})
		if interval.Err() != nil {
			break
		}
		fetches = session.PollRecords(interval, pollSize)
	}
	if err := session.Client().Flush(ctx); err != nil {
		return err
	}
	if err := refused.Load(); err != nil {
		return *err
	}
	_, err := session.End(ctx, kgo.TryCommit)
	return err
}

func fetchError(fetches kgo.Fetches) error {
	if err := fetches.Err(); !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}
