package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

type jsonShape int

const (
	notJSON      jsonShape = iota
	jsonByLine             // a line is a record, whatever it holds
	jsonFreeForm           // brackets delimit records
)

func isObject(line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) && json.Valid(line)
}

// shapeOfJSON judges by a file's start, which is all of it if whole is set. A
// broken first line must not make JSON Lines look like something else.
func shapeOfJSON(sample []byte, whole bool) jsonShape {
	sample = bytes.TrimSpace(sample)
	lines := bytes.FieldsFunc(sample, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return jsonByLine
	}
	first, rest := bytes.TrimSpace(lines[0]), lines[1:]
	objectLines := slices.ContainsFunc(rest, isObject)
	firstValue := func(text []byte) error {
		return json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	}
	unfinished := errors.Is(firstValue(first), io.ErrUnexpectedEOF)
	switch first[0] {
	case '{':
		err := firstValue(sample)
		spans := err == nil || !whole && errors.Is(err, io.ErrUnexpectedEOF)
		indented := len(first) == 1 && len(rest) > 0 && (rest[0][0] == ' ' || rest[0][0] == '\t')
		if unfinished && len(rest) > 0 && (spans || indented) {
			return jsonFreeForm
		}
		return jsonByLine
	case '[':
		inner := bytes.TrimSpace(sample[1:])
		ofObjects := len(inner) == 0 || inner[0] == '{' || inner[0] == ']'
		if unfinished && ofObjects || !objectLines && (ofObjects || unfinished || json.Valid(first)) {
			return jsonFreeForm
		}
	}
	if objectLines {
		return jsonByLine
	}
	return notJSON
}

// jsonLines gives each line that is not blank. It parses nothing, so a broken
// line cannot reach into the next.
type jsonLines struct{ lines *lineReader }

func (j jsonLines) next() ([]byte, int64, error) {
	for {
		line, err := j.lines.next()
		if err != nil || len(line) > j.lines.limit || len(bytes.TrimSpace(line)) > 0 {
			return line, j.lines.number, err
		}
	}
}

// jsonValues gives the elements of an array, or objects that follow each
// other. It only matches brackets: the gate judges what is between them.
type jsonValues struct {
	in        *bufio.Reader
	limit     int
	line      int64
	arrayLine int64 // where the enclosing array opened, or 0
	buf       []byte
	compact   bytes.Buffer
}

func (j *jsonValues) next() ([]byte, int64, error) {
	if err := j.skipToValue(); err != nil {
		return nil, 0, err
	}
	start := j.line
	if err := j.scanValue(); err != nil {
		return nil, 0, err
	}
	if len(j.buf) > j.limit {
		return j.buf, start, nil
	}
	j.compact.Reset()
	if j.line > start && json.Compact(&j.compact, j.buf) == nil {
		return j.compact.Bytes(), start, nil
	}
	return bytes.TrimSpace(j.buf), start, nil
}

func (j *jsonValues) skipToValue() error {
	for {
		c, err := j.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && j.arrayLine > 0:
			return errorAt(j.line, "the file ends inside the array that opens on line %d", j.arrayLine)
		case err != nil:
			return err
		case c == '\n':
			j.line++
		case c == ' ' || c == '\t' || c == '\r' || c == ',':
		case c == '[' && j.arrayLine == 0:
			j.arrayLine = j.line
		case c == ']' && j.arrayLine > 0:
			j.arrayLine = 0
		default:
			return j.in.UnreadByte()
		}
	}
}

func (j *jsonValues) scanValue() error {
	j.buf = j.buf[:0]
	var (
		depth                     int
		quoted, escaped, indented bool
		previous, significant     byte
	)
	for {
		c, err := j.in.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if previous == '\n' {
			// A brace in the margin starts a record, and so ends a broken one,
			// unless the text has no indentation and a value is due.
			due := significant == '[' || significant == ',' || significant == ':'
			if c == '{' && (indented || !due) {
				return j.in.UnreadByte()
			}
			indented = indented || c == ' ' || c == '\t'
		}
		if depth == 0 && previous != 0 && (c == '\n' || !quoted && j.arrayLine > 0 && (c == ',' || c == ']')) {
			return j.in.UnreadByte()
		}
		if len(j.buf) <= j.limit {
			j.buf = append(j.buf, c)
		}
		switch previous = max(c, 1); {
		case c == '\n':
			j.line++
			quoted, escaped = false, false // no string spans lines
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case (c == '}' || c == ']') && depth > 0:
			if depth--; depth == 0 {
				return nil
			}
		}
		if c > ' ' {
			significant = c
		}
	}
}
