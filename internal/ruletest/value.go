package ruletest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/apd/v3"
)

// compareJSON returns each place where two values differ. The order of an
// object's keys and the spelling of a number do not count.
func compareJSON(expected, got json.RawMessage) []Difference {
	return compareAt("value", expected, got)
}

func compareAt(path string, expected, got json.RawMessage) (differences []Difference) {
	if a, b, ok := bothAs[map[string]json.RawMessage](expected, got); ok {
		names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			differences = append(differences, compareAt(path+"."+name, a[name], b[name])...)
		}
		return differences
	}
	if a, b, ok := bothAs[[]json.RawMessage](expected, got); ok && len(a) == len(b) {
		for i := range a {
			differences = append(differences, compareAt(fmt.Sprintf("%s[%d]", path, i), a[i], b[i])...)
		}
		return differences
	}
	if a, b, ok := bothAs[string](expected, got); ok && a == b {
		return nil
	}
	expectedText, gotText := show(expected), show(got)
	if expectedText == gotText || sameNumber(expectedText, gotText) {
		return nil
	}
	return []Difference{{path, expectedText, gotText}}
}

// bothAs decodes two values, if both are of type T. Null is of no type.
func bothAs[T any](x, y json.RawMessage) (a, b T, ok bool) {
	var pa, pb *T
	if json.Unmarshal(x, &pa) != nil || json.Unmarshal(y, &pb) != nil || pa == nil || pb == nil {
		return a, b, false
	}
	return *pa, *pb, true
}

func sameNumber(x, y string) bool {
	a, _, errA := apd.NewFromString(x)
	b, _, errB := apd.NewFromString(y)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

func show(value json.RawMessage) string {
	var text bytes.Buffer
	if json.Compact(&text, value) != nil {
		return "no such field"
	}
	return text.String()
}
