//go:build integration

package integration

import (
	"context"
	"testing"

	"github.com/assay/assay/internal/kafkatest"
)

// realKafka tells the scenarios whether brokers is Apache Kafka.
const realKafka = true

func startBrokers() (addrs []string, stop func(), err error) {
	c, err := kafkatest.Start(context.Background(), kafkatest.Options{})
	if err != nil {
		return nil, nil, err
	}
	return c.Brokers(), c.Close, nil
}

// ownCluster starts a cluster for one test.
func ownCluster(t *testing.T, o kafkatest.Options) *kafkatest.Cluster {
	t.Helper()
	c, err := kafkatest.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}
