// Package offsets is the transaction: where a gate is in its topics, reading
// from there, and committing outputs together with the new position.
//
// Every position here is "next to read", never "last done".
//
// The safety argument has two parts. A member loads its positions once per
// group generation, after every earlier transaction on its partitions has
// ended. And a transaction commits only under the generation in which those
// positions were loaded. So no two commits ever start from the same position.
package offsets

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Partition is one partition of one topic.
type Partition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"partition"`
}

// String returns topic/partition.
func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, then by number.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Number, q.Number))
}

// Source is the place of one record.
type Source struct {
	Partition
	Offset int64
}

// appendTo appends topic/partition/offset, the form that users know as an id.
func (s Source) appendTo(dst []byte) []byte {
	dst = append(append(dst, s.Topic...), '/')
	dst = append(strconv.AppendInt(dst, int64(s.Number), 10), '/')
	return strconv.AppendInt(dst, s.Offset, 10)
}

// String returns topic/partition/offset.
func (s Source) String() string { return string(s.appendTo(nil)) }

// ParseSource reads topic/partition/offset.
func ParseSource(id string) (Source, error) {
	topic, rest, _ := strings.Cut(id, "/")
	partition, offset, _ := strings.Cut(rest, "/")
	number, errNumber := strconv.ParseUint(partition, 10, 31)
	at, errOffset := strconv.ParseUint(offset, 10, 63)
	if topic == "" || errNumber != nil || errOffset != nil {
		return Source{}, fmt.Errorf("%q is not a record id: expected topic/partition/offset, such as orders.bronze/0/42", id)
	}
	return Source{Partition{topic, int32(number)}, int64(at)}, nil
}

// Position is the next offset to read in a partition.
type Position struct {
	Next int64 `json:"next"`
	// Epoch is the leader epoch of the record before Next, or -1. With it the
	// broker can tell that its log was cut back after we read it.
	Epoch int32 `json:"epoch"`
}

// At returns a position with no epoch.
func At(next int64) Position { return Position{Next: next, Epoch: -1} }
