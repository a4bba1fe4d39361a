package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// With the integration tag, the scenarios must never pass by running on the embedded broker.
func TestBrokerIsOfTheKindClaimed(t *testing.T) {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	meta, err := admin.BrokerMetadata(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if embedded := strings.Contains(meta.Cluster, "embedded"); embedded == realKafka {
		t.Errorf("realKafka is %v, but the cluster is %q", realKafka, meta.Cluster)
	}
}
