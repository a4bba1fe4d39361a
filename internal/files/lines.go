package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const byteOrderMark = "\xef\xbb\xbf"

// lineReader reads lines of any length in bounded memory.
type lineReader struct {
	in     *bufio.Reader
	limit  int
	loneCR bool // a carriage return alone ends a line
	number int64
	buf    []byte
}

// next returns a line without its end. Of one over the limit it keeps just
// enough to be over.
func (l *lineReader) next() ([]byte, error) {
	l.buf = l.buf[:0]
	for {
		if _, err := l.in.Peek(1); err != nil {
			if !errors.Is(err, io.EOF) || len(l.buf) == 0 {
				return nil, err
			}
			break
		}
		chunk, _ := l.in.Peek(l.in.Buffered())
		end := bytes.IndexByte(chunk, '\n')
		if l.loneCR {
			end = bytes.IndexAny(chunk, "\r\n")
		}
		if end >= 0 {
			chunk = chunk[:end+1]
		}
		l.buf = append(l.buf, chunk[:min(len(chunk), l.limit+len("\r\n.")-len(l.buf))]...)
		atCR := chunk[len(chunk)-1] == '\r'
		_, _ = l.in.Discard(len(chunk)) // it was peeked
		if end >= 0 {
			if atCR && begins(l.in, "\n") {
				_, _ = l.in.Discard(1)
			}
			break
		}
	}
	l.number++
	line := bytes.TrimSuffix(bytes.TrimSuffix(l.buf, []byte("\n")), []byte("\r"))
	if len(line) <= l.limit {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark)) // files joined by cat keep theirs
	}
	return line, nil
}
