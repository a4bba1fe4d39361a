package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestOutputsAreChecked(t *testing.T) {
	j := job{name: "j", bronze: &topic{name: "b", values: [][]byte{[]byte("even"), []byte("odd")}, partitions: 2, records: 4}}
	routes := make(routing, j.bronze.records)
	for _, c := range []struct{ topic, source, value, fault string }{
		{j.silver(), "b/0/0", "even", ""},
		{j.quarantine(), "b/1/1", "odd", ""},
		{j.quarantine(), "b/0/0", "even", "duplicate"},
		{j.silver(), "b/1/0", "even", "differs"},
		{j.silver(), "b/0/2", "even", "no bronze record"},
		{j.silver(), "other/0/1", "even", "no bronze record"},
	} {
		err := routes.note(j, &kgo.Record{Topic: c.topic, Value: []byte(c.value),
			Headers: []kgo.RecordHeader{{Key: "assay.source", Value: []byte(c.source)}}})
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if n := routes.firstDifference(routing{passed, dropped, dropped, passed}); n != 3 {
		t.Errorf("%v: the first difference is at %d, want 3", routes, n)
	}
}
