package sql

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Caret returns the line of source that holds offset, and under it a caret at that place.
func Caret(source string, offset int) string {
	const margin = 60
	offset = min(max(offset, 0), len(source))
	before := source[strings.LastIndexByte(source[:offset], '\n')+1 : offset]
	after, _, _ := strings.Cut(source[offset:], "\n")
	if runes := []rune(before); len(runes) > margin {
		before = "…" + string(runes[len(runes)-margin:])
	}
	if runes := []rune(after); len(runes) > margin {
		after = string(runes[:margin]) + "…"
	}
	line := strings.NewReplacer("\t", " ", "\r", " ").Replace(before + after)
	return fmt.Sprintf("  %s\n  %s^", strings.TrimRight(line, " "), strings.Repeat(" ", utf8.RuneCountInString(before)))
}
