package document

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Parse reads a file as one YAML or JSON document. It returns nil if the file
// has no tree to offer, having logged why. An empty file is a Null node.
func Parse(f *File, log *Log) *Node {
	b := &builder{file: f, log: log, anchors: map[string]*Node{}}
	var root *Node
	if json.Valid([]byte(f.Text)) {
		root = b.readJSON()
	} else {
		root = b.readYAML()
	}
	if b.stopped {
		return nil
	}
	return root
}

type builder struct {
	file    *File
	log     *Log
	offsets map[*token.Token]int
	anchors map[string]*Node
	stopped bool
}

// stop logs a mistake after which the rest of the tree cannot be trusted.
func (b *builder) stop(at Position, format string, args ...any) {
	if !b.stopped {
		b.log.Add(at, format, args...)
	}
	b.stopped = true
}

func (b *builder) readYAML() (root *Node) {
	defer func() {
		// The YAML parser indexes past its tokens on some broken input.
		if recover() != nil {
			b.stop(b.file.At(0), "this is not valid YAML")
		}
	}()
	// Without a line break after it, the lexer loses a tag at the end of the file.
	tokens := lexer.Tokenize(strings.TrimSuffix(b.file.Text, "\n") + "\n")
	b.locate(tokens)
	if b.vet(tokens); b.stopped {
		return nil
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		b.syntaxError(err)
		return nil
	}
	root = &Node{At: b.file.At(0)}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if n := b.node(doc.Body); root.Kind == Null {
			root = n
		} else if n.Kind != Null {
			b.stop(n.At, `a second YAML document starts here; a file holds one, so remove the "---"`)
		}
	}
	return root
}

var (
	// What follows these in the parser's messages is the file's text, which may be a secret.
	quotedText = regexp.MustCompile(`(?s):? ".*`)
	keyedValue = regexp.MustCompile(`:\s+\S`)
)

func (b *builder) syntaxError(err error) {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		b.stop(b.file.At(0), "this is not valid YAML")
		return
	}
	at := b.at(syntax.GetToken())
	from, to := b.file.line(at.Line())
	line, upToFault := b.file.Text[from:to], b.file.Text[from:min(at.Offset+1, to)]
	message := quotedText.ReplaceAllString(syntax.GetMessage(), "")
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		message = "indent with spaces, not tabs"
	case strings.HasSuffix(upToFault, "${"):
		message = "inside [ ] or { }, put a value with a ${VARIABLE} in quotes"
	case strings.Contains(message, "escape"):
		message += "; put text with backslashes in single quotes"
	case keyedValue.MatchString(upToFault):
		message += "; if the value is text, put all of it in quotes"
	case strings.Contains(message, "context"):
		message += "; check the indentation"
	}
	b.stop(at, "invalid YAML: %s", message)
}

func (b *builder) node(from ast.Node) *Node {
	if from == nil || b.stopped {
		return &Node{At: b.file.At(0)}
	}
	n := &Node{At: b.at(from.GetToken())}
	switch from := from.(type) {
	case *ast.AnchorNode:
		n = b.node(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		if target := b.anchors[from.Value.GetToken().Value]; target != nil {
			return target
		}
		b.stop(n.At, "no anchor above has this alias's name; if it is text that starts with *, put it in quotes")
	case *ast.TagNode:
		tagged := *b.node(from.Value)
		if from.Start.Value == "!!str" {
			tagged.Plain = false
		}
		return &tagged
	case *ast.MappingKeyNode:
		return b.node(from.Value)
	case *ast.MappingNode:
		b.mapping(n, from.Values, from.IsFlowStyle)
	case *ast.MappingValueNode:
		b.mapping(n, []*ast.MappingValueNode{from}, from.IsFlowStyle)
	case *ast.SequenceNode:
		n.Kind = List
		for _, value := range from.Values {
			item := b.node(value)
			n.Items, n.size = append(n.Items, item), n.size+item.size
		}
	case *ast.LiteralNode:
		_, end := b.file.line(n.At.Line())
		n.Kind, n.Text, n.content = Scalar, from.Value.Value, end-n.At.Offset
	case *ast.NullNode:
		if t := from.Token; t.Type == token.NullType && t.Value != "~" && strings.HasPrefix(b.file.Text[n.At.Offset:], t.Value) {
			n.Text = t.Value // as a key, or in SQL, the word is text
		}
	default:
		b.scalar(n, from.GetToken())
	}
	if n.size += 1 + len(n.Text); n.size > MaxSize {
		b.stop(n.At, "this is larger than %d MiB once its aliases are expanded", MaxSize>>20)
	}
	return n
}

func (b *builder) scalar(n *Node, t *token.Token) {
	n.Kind, n.Text = Scalar, t.Value
	if t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType {
		n.content = 1
		return
	}
	n.Plain = true
	n.Commented = t.NextType() == token.CommentType && t.Next.Position.Line == t.Position.Line
	// The lexer drops a tab from the middle of a plain scalar, joining two words.
	if written := strings.TrimSpace(t.Origin); strings.Contains(written, "\t") {
		n.Text = lineBreak.ReplaceAllString(written, " ")
	}
}

var lineBreak = regexp.MustCompile(`[ \t]*\n\s*`)

func (b *builder) mapping(n *Node, pairs []*ast.MappingValueNode, flow bool) {
	n.Kind = Mapping
	var own, merged []Entry
	for i, pair := range pairs {
		key, value := b.node(pair.Key), b.node(pair.Value)
		if i == 0 && !flow {
			n.At = key.At
		}
		if n.size += key.size + value.size; n.size > MaxSize {
			return
		}
		switch {
		case pair.Key.IsMergeKey():
			merged = append(merged, b.mergedEntries(value)...)
		case key.Kind == List || key.Kind == Mapping:
			b.stop(key.At, "a key must be a single value; if this is text, put it in quotes")
		case flow && len(own) > 0 && cutByComma(own[len(own)-1].Value, key, value):
			b.stop(own[len(own)-1].Value.At, "inside { }, a comma ends a value; put this one in quotes")
		default:
			own = append(own, Entry{key, value})
		}
	}
	own = b.distinct(own)

	// A mapping's own keys outrank merged ones, and an earlier merge a later one.
	seen := map[string]bool{}
	for _, e := range own {
		seen[e.Key.Text] = true
	}
	for _, e := range merged {
		if !seen[e.Key.Text] {
			seen[e.Key.Text] = true
			n.Entries = append(n.Entries, e)
		}
	}
	n.Entries = append(n.Entries, own...)
}

// cutByComma reports whether an entry is really the rest of the value before
// it, as in {price: DECIMAL(10,2)} or {at: STRUCT<x:INT,y:INT>}.
func cutByComma(before, key, value *Node) bool {
	if !before.Plain {
		return false
	}
	if rest := key.At.File.Text[key.At.Offset:]; value.Kind == Null && key.Plain {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, key.Text), " \t")
		return !strings.HasPrefix(rest, ":")
	}
	return nestedType.MatchString(before.Text) && strings.Count(before.Text, "<") > strings.Count(before.Text, ">")
}

var nestedType = regexp.MustCompile(`(?i)^(struct|map|array)<\w+[:< ]`)

func (b *builder) mergedEntries(value *Node) (entries []Entry) {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	for _, source := range sources {
		if source.Kind != Mapping {
			b.stop(source.At, "<< merges mappings, not %s", source.Kind)
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}

// distinct logs each repeated key, and keeps its first value.
func (b *builder) distinct(entries []Entry) (kept []Entry) {
	first := map[string]*Node{}
	for _, e := range entries {
		if earlier := first[e.Key.Text]; earlier == nil {
			first[e.Key.Text] = e.Key
			kept = append(kept, e)
		} else if !b.stopped {
			b.log.Add(e.Key.At, "key %q is repeated; it is first on line %d", e.Key.Text, earlier.At.Line())
		}
	}
	return kept
}
