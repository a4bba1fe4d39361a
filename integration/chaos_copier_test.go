//go:build integration && unix

package integration

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const chaosCopierVariable = "ASSAY_TEST_CHAOS_COPIER"

// chaosCopier returns a command that stands in for a gate, with no transactions:
// this test binary, which init then turns into the copier before any broker starts.
func chaosCopier(gate string, brokers []string, instance string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], gate, strings.Join(brokers, ","), instance)
	cmd.Env = append(os.Environ(), chaosCopierVariable+"=1")
	return cmd
}

func init() {
	if os.Getenv(chaosCopierVariable) == "" {
		return
	}
	if err := copyAtLeastOnce(os.Args[1], strings.Split(os.Args[2], ","), os.Args[3]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// copyAtLeastOnce is the usual careful consumer: an offset is committed, in the
// background, only after its record's output is acknowledged.
func copyAtLeastOnce(gate string, brokers []string, instance string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	opts := []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ConsumerGroup("assay." + gate), kgo.ConsumeTopics(gate + ".bronze"),
		kgo.SessionTimeout(10 * time.Second), kgo.AutoCommitInterval(time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}
	if instance != "" {
		opts = append(opts, kgo.InstanceID(instance))
	}
	cl, err := kgo.NewClient(opts...)
	if err != nil {
		return err
	}
	defer cl.Close()
	for ctx.Err() == nil {
		var outputs []*kgo.Record
		for _, r := range cl.PollFetches(ctx).Records() {
			if routeAsTheGateWould(r, gate) {
				outputs = append(outputs, r)
			}
		}
		if err := cl.ProduceSync(context.Background(), outputs...).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

// routeAsTheGateWould readdresses a bronze record, and reports false if it is dropped.
func routeAsTheGateWould(r *kgo.Record, gate string) bool {
	id, _ := strconv.Atoi(string(r.Key))
	r.Headers = []kgo.RecordHeader{{Key: "assay.source", Value: fmt.Appendf(nil, "%s/%d/%d", r.Topic, r.Partition, r.Offset)}}
	r.Topic = gate + ".quarantine"
	if chaosFateOf(id) == fatePass {
		r.Topic = gate + ".silver"
	}
	return chaosFateOf(id) != fateDrop
}
