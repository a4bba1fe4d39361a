package variables

import (
	"errors"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	env := map[string]string{"A": "a", "EMPTY": "", "TRICKY": "${A}"}
	lookup := func(name string) (string, bool) { value, ok := env[name]; return value, ok }
	for text, want := range map[string]string{
		"x${A}y${A}": "xaya", "${EMPTY}": "", "${EMPTY:-d}": "d", "${NO:-h:9092}": "h:9092", "${NO:-}": "",
		"${NO:-${A}.x}": "a.x", "${A:-${NO}}": "a", "${TRICKY}": "${A}", "$${A}": "${A}", "pa$$word$ $A": "pa$$word$ $A",
	} {
		if got, problems := Expand(text, lookup); got != want || problems != nil {
			t.Errorf("%s = %q, %v; want %q", text, got, problems, want)
		}
	}
	if _, problems := Expand("${NO}${NEITHER}", lookup); len(problems) != 2 || !strings.Contains(problems[1].Error(), "NEITHER") {
		t.Errorf("two unset variables gave %v", problems)
	}
	for _, text := range []string{"${", "${}", "${A", "${A:d}", "${1}", strings.Repeat("${N:-", 100) + strings.Repeat("}", 100)} {
		if _, problems := Expand(text, lookup); len(problems) != 1 || !errors.Is(problems[0], errMalformed) {
			t.Errorf("%.20s gave %v", text, problems)
		}
	}
}
