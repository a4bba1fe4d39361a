package document

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The YAML parser's time grows with the square of a block mapping's keys and of
// the number of documents, and it stores every node's whole path. These bounds
// keep any file under MaxSize from stalling it.
const (
	maxDepth     = 128
	maxKeys      = 10_000
	maxDocuments = 100
	maxPathBytes = 256 << 20
)

// locate finds each token's offset. The lexer's lines are right, but its
// columns drift with tabs and trailing blanks.
func (b *builder) locate(tokens token.Tokens) {
	const window = 4096
	b.offsets = make(map[*token.Token]int, len(tokens))
	next := 0
	for _, t := range tokens {
		written, _, _ := strings.Cut(strings.TrimSpace(t.Origin), "\n")
		if previous := t.PreviousType(); written == "" || previous == token.LiteralType || previous == token.FoldedType {
			continue
		}
		from, to := b.file.line(t.Position.Line)
		from = min(max(from, next), to)
		if i := strings.Index(b.file.Text[from:min(to, from+window+len(written))], written); i >= 0 {
			b.offsets[t], next = from+i, from+i+len(written)
		}
	}
}

func (b *builder) at(t *token.Token) Position {
	if offset, ok := b.offsets[t]; ok {
		return b.file.At(offset)
	}
	from, to := b.file.line(t.Position.Line)
	return b.file.At(min(from+max(t.Position.Column-1, 0), to))
}

// level is a collection that is open at some token.
type level struct {
	column int // of a block's keys or dashes; 0 for [ ] and { }
	keys   int
	path   int // bytes in the path of its present member
}

// vet refuses what the parser would misread in silence, or take too long over.
func (b *builder) vet(tokens token.Tokens) {
	open := []level{{column: -1}}
	pathBytes, documents := 0, 0
	for _, t := range tokens {
		top := &open[len(open)-1]
		switch t.Type {
		case token.TagType:
			if !strings.HasPrefix(t.Value, "!!") {
				b.stop(b.at(t), `YAML takes a leading "!" for a tag; put the whole value in quotes`)
			}
		case token.DocumentHeaderType, token.DocumentEndType:
			if documents++; documents > maxDocuments {
				b.stop(b.at(t), "a file holds one YAML document")
			}
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, level{path: top.path + 1})
		case token.SequenceEndType, token.MappingEndType:
			if top.column == 0 {
				open = open[:len(open)-1]
			}
		case token.SequenceEntryType, token.MappingKeyType:
			open = enter(open, t)
		case token.MappingValueType:
			if t.Prev != nil {
				open = enter(open, t.Prev)
			}
		}
		top = &open[len(open)-1]
		switch pathBytes += top.path; {
		case b.stopped:
			return
		case len(open) > maxDepth:
			b.stop(b.at(t), "this is nested more than %d deep", maxDepth)
		case top.keys > maxKeys && top.column > 0:
			b.stop(b.at(t), "this mapping has more than %d keys", maxKeys)
		case pathBytes > maxPathBytes:
			b.stop(b.at(t), "too many values are nested this deep, or under keys this long")
		}
	}
}

// enter moves to the member that a key or a dash begins.
func enter(open []level, t *token.Token) []level {
	if column := max(t.Position.Column, 1); open[len(open)-1].column != 0 {
		for open[len(open)-1].column > column {
			open = open[:len(open)-1]
		}
		if top := open[len(open)-1]; top.column < column {
			open = append(open, level{column: column})
		} else if t.Type == token.SequenceEntryType {
			return open // a list at its key's own indentation
		}
	}
	top := &open[len(open)-1]
	if t.Type != token.SequenceEntryType {
		top.keys++
	}
	top.path = open[len(open)-2].path + len(t.Value) + 1
	return open
}
