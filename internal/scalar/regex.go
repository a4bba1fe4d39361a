package scalar

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/assay/assay/schemas"
)

// Regex is a compiled Java regular expression or LIKE pattern.
type Regex struct {
	full   *regexp.Regexp
	after  *regexp.Regexp // if the pattern can match nothing: any character, then the pattern
	quick  *quickMatcher  // nil unless the pattern is simple
	pieces []string       // of a LIKE pattern with no _: the text between its % signs
	groups []int          // Go's number for each of the pattern's own groups, from 0
	ends   []int          // Go's numbers for the groups that stand for $
	size   int            // of the compiled program, roughly
}

// regexKey tells patterns apart: escape is 0 but for LIKE.
type regexKey struct {
	pattern string
	escape  rune
}

const maxPattern = 64 << 10

// CompileRegex compiles a pattern in Java's syntax. The error is an *Error.
func CompileRegex(pattern string) (*Regex, error) {
	if len(pattern) > maxPattern {
		return nil, Errorf("the regular expression is longer than 64 KiB")
	}
	translated, feature := translateRegex(pattern)
	if feature != "" {
		return nil, Errorf("the regular expression uses %s, which Go's linear-time engine cannot run", feature)
	}
	return compileTranslated(translated, pattern)
}

func compileTranslated(translated, pattern string) (*Regex, error) {
	tree, err := syntax.Parse(translated, syntax.Perl)
	r := new(Regex)
	if err == nil {
		r.full, err = regexp.Compile(translated)
	}
	if err == nil && mayBeEmpty(tree) {
		r.after, err = regexp.Compile(`\A(?s:.)(?:` + translated + `)`)
	}
	if err != nil {
		reason := "it is not valid"
		if detail := (*syntax.Error)(nil); errors.As(err, &detail) {
			if reason = detail.Code.String(); detail.Code == syntax.ErrInvalidRepeatSize {
				reason += " (the most is 1000)"
			}
		}
		return nil, Errorf("cannot use the regular expression %s: %s", schemas.String(pattern), reason)
	}
	for i, name := range r.full.SubexpNames() {
		if name == endGroup {
			r.ends = append(r.ends, i)
		} else {
			r.groups = append(r.groups, i)
		}
	}
	r.quick, r.size = newQuickMatcher(tree), programSize(tree)
	return r, nil
}

func mayBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, mayBeEmpty)
	case syntax.OpStar, syntax.OpQuest:
		return true
	}
	return re.Op == syntax.OpRepeat && re.Min == 0 || !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !mayBeEmpty(sub) })
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(re.Min, re.Max, 1)
}

// CompileLike compiles a LIKE pattern. The error is an *Error.
func CompileLike(pattern string, escape rune) (*Regex, error) {
	if len(pattern) > maxPattern {
		return nil, Errorf("the LIKE pattern is longer than 64 KiB")
	}
	var piece, translated strings.Builder
	var pieces []string
	plain, escaped := true, false
	for _, r := range pattern {
		switch {
		case escaped && r != '_' && r != '%' && r != escape:
			return nil, Errorf("in the LIKE pattern %s, the escape character may only precede %%, _ or itself", schemas.String(pattern))
		case !escaped && r == escape:
			escaped = true
		case !escaped && r == '%':
			pieces = append(pieces, piece.String())
			piece.Reset()
			translated.WriteString(".*")
		case !escaped && r == '_':
			plain = false
			translated.WriteByte('.')
		default:
			escaped = false
			piece.WriteRune(r)
			translated.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	if escaped {
		return nil, Errorf("the LIKE pattern %s ends with its escape character", schemas.String(pattern))
	}
	if plain {
		return &Regex{pieces: append(pieces, piece.String())}, nil
	}
	return compileTranslated(`(?s)\A`+translated.String()+`\z`, pattern)
}

// Match reports whether the pattern is found in s.
func (r *Regex) Match(c *Context, s string) bool {
	if r.quick != nil {
		if matched, sure := r.quick.match(s); sure {
			return matched
		}
	}
	if r.full == nil {
		return matchPieces(r.pieces, s)
	}
	return r.affordable(c, s) && r.full.MatchString(s)
}

// affordable charges for a search, which at worst takes a step for each byte
// and instruction. Patterns of ordinary size can search the largest record.
func (r *Regex) affordable(c *Context, s string) bool {
	return c.Spend(len(s) * (1 + r.size/16))
}

func matchPieces(pieces []string, s string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return s == pieces[0]
	}
	s, ok := strings.CutPrefix(s, pieces[0])
	for i := 1; ok && i < last; i++ {
		_, s, ok = strings.Cut(s, pieces[i])
	}
	return ok && strings.HasSuffix(s, pieces[last])
}

// find returns up to n matches, or all if n is negative. Each has a start and an
// end for every group of the pattern, which are -1 if the group took no part.
func (r *Regex) find(c *Context, s string, n int) [][]int {
	if !r.affordable(c, s) {
		return nil
	}
	most := MaxElements/(len(r.groups)+len(r.ends)) + 1
	if n < 0 || n > most {
		n = most
	}
	matches := r.full.FindAllStringSubmatchIndex(s, n)
	if len(matches) == most {
		c.failFirmly("the regular expression matches too many times")
		return nil
	}
	if r.after != nil && n > 1 {
		matches = r.withEmptyMatches(s, matches)
	}
	for _, m := range matches {
		// Java's $ looks at a last line break without taking it.
		limit := len(s)
		for _, g := range r.ends {
			if m[2*g] >= 0 {
				limit = min(limit, m[2*g])
			}
		}
		for i, g := range r.groups {
			m[2*i], m[2*i+1] = min(m[2*g], limit), min(m[2*g+1], limit)
		}
	}
	return matches
}

// withEmptyMatches adds those that directly follow another match, which Java
// reports and Go leaves out.
func (r *Regex) withEmptyMatches(s string, matches [][]int) (all [][]int) {
	for i, m := range matches {
		if all = append(all, m); m[0] == m[1] || i+1 < len(matches) && matches[i+1][0] == m[1] {
			continue
		}
		_, size := utf8.DecodeLastRuneInString(s[:m[1]])
		if empty := r.after.FindStringSubmatchIndex(s[m[1]-size:]); empty != nil {
			for j, at := range empty {
				if at >= 0 {
					empty[j] = m[1]
				}
			}
			all = append(all, empty)
		}
	}
	return all
}

func (c *Context) regex(pattern string) *Regex { return c.pattern(regexKey{pattern, 0}) }

// pattern returns a compiled pattern, or fails and returns nil.
func (c *Context) pattern(key regexKey) *Regex {
	if r, ok := c.regexes[key]; ok {
		return r
	}
	key.pattern = strings.Clone(key.pattern)
	var r *Regex
	var err error
	if key.escape == 0 {
		r, err = CompileRegex(key.pattern)
	} else {
		r, err = CompileLike(key.pattern, key.escape)
	}
	if failure := (*Error)(nil); errors.As(err, &failure) {
		c.Raise(failure)
		return nil
	}
	if c.Spend(r.size * 8 * ElementCost); r.size < 1<<12 {
		remember(&c.regexes, key, r)
	}
	return r
}

// likeEscape returns the escape character among the arguments of like().
func likeEscape(args []Value) (rune, bool) {
	if len(args) < 3 {
		return '\\', true
	}
	r, size := utf8.DecodeRuneInString(args[2].Text())
	return r, r != 0 && size > 0 && size == len(args[2].Text())
}
