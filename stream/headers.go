package stream

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/assay/assay/offsets"
	"github.com/assay/assay/quarantine"
	"github.com/assay/assay/rules"
)

// The headers that a record can gain in silver, beside its source.
const (
	warningsHeader = "assay.warnings"
	replayedHeader = "assay.replayed" // when
	repairedHeader = "assay.repaired" // how: one of the following
	repairUpdate   = "update"
	repairDelete   = "delete"
	repairMove     = "violations"
)

func isOurs(header string) bool { return strings.HasPrefix(header, "assay.") }

// header returns the value of a record's last header of that name, or nil.
func header(record *kgo.Record, key string) []byte {
	for _, h := range slices.Backward(record.Headers) {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// originOf returns the bronze record that one of our outputs came from.
func originOf(record *kgo.Record) (offsets.Source, bool) {
	id := header(record, quarantine.SourceHeader)
	if id == nil {
		return offsets.Source{}, false
	}
	source, err := offsets.ParseSource(string(id))
	return source, err == nil
}

// withHeaders replaces every header of each name: clients differ on whether the
// first or the last of a name counts.
func withHeaders(headers []kgo.RecordHeader, set []rules.Header) []kgo.RecordHeader {
	for _, h := range set {
		own, found := kgo.RecordHeader{Key: h.Key, Value: slices.Clone(h.Value)}, false
		for i := range headers {
			if headers[i].Key == h.Key {
				headers[i], found = own, true
			}
		}
		if !found {
			headers = append(headers, own)
		}
	}
	return headers
}

// arena cuts the small parts of outgoing records from larger allocations. It
// takes nothing back: the collector frees a block once its records are sent.
type arena struct {
	bytes []byte
	slots []kgo.RecordHeader
}

func (a *arena) room(n int) {
	if cap(a.bytes)-len(a.bytes) < n || a.bytes == nil {
		a.bytes = make([]byte, 0, max(n, 32<<10))
	}
}

// keep returns what was appended to the block from an index on.
func (a *arena) keep(from int) []byte { return slices.Clip(a.bytes[from:]) }

func (a *arena) copy(b []byte) []byte {
	a.room(len(b))
	from := len(a.bytes)
	a.bytes = append(a.bytes, b...)
	return a.keep(from)
}

func (a *arena) source(s offsets.Source) []byte {
	a.room(len(s.Topic) + 32)
	from := len(a.bytes)
	a.bytes = s.Append(a.bytes)
	return a.keep(from)
}

// headers returns an empty list with room for n.
func (a *arena) headers(n int) []kgo.RecordHeader {
	if len(a.slots) < n {
		a.slots = make([]kgo.RecordHeader, max(n, 512))
	}
	list := a.slots[:0:n]
	a.slots = a.slots[n:]
	return list
}
