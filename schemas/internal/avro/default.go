package avro

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
)

// Default returns the field's default in Avro's binary encoding, so that the
// one reader gives it its meaning. A default that does not suit the field's
// type counts as none: registries accept such schemas, and they are common.
func (f Field) Default() (encoded []byte, ok bool) {
	v, ok := f.Props["default"]
	if !ok {
		return nil, false
	}
	d := defaulter{steps: 1 << 16}
	return d.append([]byte{}, f.Type, v, 0)
}

// defaulter counts steps because a record's default may lean on its fields'
// defaults without end.
type defaulter struct{ steps int }

func (d *defaulter) append(dst []byte, n *Node, v any, depth int) ([]byte, bool) {
	if d.steps--; d.steps < 0 || depth > maxNesting {
		return nil, false
	}
	if n.Kind == Union {
		for i, b := range n.Branches {
			if out, ok := d.append(binary.AppendVarint(dst, int64(i)), b, v, depth+1); ok {
				return out, true
			}
		}
		return nil, false
	}
	switch v := v.(type) {
	case nil:
		return dst, n.Kind == Null
	case bool:
		if v {
			return append(dst, 1), n.Kind == Boolean
		}
		return append(dst, 0), n.Kind == Boolean
	case json.Number:
		return appendNumber(dst, n, string(v))
	case string:
		return appendText(dst, n, v)
	case []any:
		ok := n.Kind == Array
		if len(v) > 0 {
			dst = binary.AppendVarint(dst, int64(len(v)))
		}
		for i := 0; ok && i < len(v); i++ {
			dst, ok = d.append(dst, n.Elem, v[i], depth+1)
		}
		return append(dst, 0), ok
	case map[string]any:
		return d.object(dst, n, v, depth+1)
	}
	return nil, false
}

func (d *defaulter) object(dst []byte, n *Node, object map[string]any, depth int) (_ []byte, ok bool) {
	if n.Kind == Map {
		if len(object) > 0 {
			dst = binary.AppendVarint(dst, int64(len(object)))
		}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if dst, ok = d.append(AppendString(dst, key), n.Elem, object[key], depth); !ok {
				return nil, false
			}
		}
		return append(dst, 0), true
	}
	for _, f := range n.Fields {
		v, ok := object[f.Name]
		if !ok {
			v, ok = f.Props["default"]
		}
		if ok {
			dst, ok = d.append(dst, f.Type, v, depth)
		}
		if !ok {
			return nil, false
		}
	}
	return dst, n.Kind == Record
}

func appendNumber(dst []byte, n *Node, text string) ([]byte, bool) {
	switch n.Kind {
	case Int, Long:
		i, err := strconv.ParseInt(text, 10, 64)
		return binary.AppendVarint(dst, i), err == nil && (n.Kind == Long || i == int64(int32(i)))
	case Float, Double:
		f, err := strconv.ParseFloat(text, 64)
		return AppendFloat(dst, n.Kind, f), err == nil
	}
	return nil, false
}

func appendText(dst []byte, n *Node, text string) ([]byte, bool) {
	switch n.Kind {
	case String:
		return AppendString(dst, text), true
	case Enum:
		i := slices.Index(n.Symbols, text)
		return binary.AppendVarint(dst, int64(i)), i >= 0
	case Float, Double:
		if text == "NaN" || text == "Infinity" || text == "-Infinity" {
			return appendNumber(dst, n, text)
		}
	case Bytes, Fixed:
		var raw []byte
		for _, r := range text { // each code point stands for one byte
			if r > math.MaxUint8 {
				return nil, false
			}
			raw = append(raw, byte(r))
		}
		if n.Kind == Fixed {
			return append(dst, raw...), len(raw) == n.Size
		}
		return AppendString(dst, string(raw)), true
	}
	return nil, false
}

// AppendString appends a string or bytes: the length, then the content.
func AppendString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// AppendFloat appends f as a Float or a Double.
func AppendFloat(dst []byte, k Kind, f float64) []byte {
	if k == Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}
