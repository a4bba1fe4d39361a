package schemas

import (
	"math"
	"strings"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
)

// Value is one SQL value. The zero Value is NULL.
//
// It has four fields so that the compiler keeps it in registers. Text, bytes
// and members are not copied: a decoded Value is good until its decoder reads
// the next record, and Clone makes one that lasts. An accessor called on a
// value of another kind returns nonsense, or nothing, but never reads out of
// bounds.
type Value struct {
	ptr  unsafe.Pointer // text, bytes, members, or a decimal's *apd.BigInt
	n    int64          // the number, or the length of what ptr points to
	aux  int32          // bits; precision<<8|scale; or an interval's months
	kind Kind
}

// Bool returns a BOOLEAN.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, n: 1}
	}
	return Value{kind: KindBool}
}

// Int returns an integer whose type has the given number of bits.
func Int(n int64, bits int) Value { return Value{kind: KindInt, n: n, aux: int32(bits)} }

// Float returns a DOUBLE, or a FLOAT if bits is 32.
func Float(f float64, bits int) Value {
	return Value{kind: KindFloat, n: int64(math.Float64bits(f)), aux: int32(bits)}
}

// Decimal returns unscaled × 10^-scale.
func Decimal(unscaled int64, precision, scale int) Value {
	return Value{kind: KindDecimal, n: unscaled, aux: int32(precision<<8 | scale)}
}

// BigDecimal is Decimal for any size. It keeps unscaled, which must not change.
func BigDecimal(unscaled *apd.BigInt, precision, scale int) Value {
	if unscaled.IsInt64() {
		return Decimal(unscaled.Int64(), precision, scale)
	}
	return Value{kind: KindDecimal, ptr: unsafe.Pointer(unscaled), aux: int32(precision<<8 | scale)}
}

// String returns a STRING.
func String(s string) Value {
	return Value{kind: KindString, ptr: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s))}
}

// Text returns a STRING that shares b, which must not change while it is used.
func Text(b []byte) Value {
	return Value{kind: KindString, ptr: unsafe.Pointer(unsafe.SliceData(b)), n: int64(len(b))}
}

// Bytes returns a BINARY that shares b.
func Bytes(b []byte) Value {
	return Value{kind: KindBytes, ptr: unsafe.Pointer(unsafe.SliceData(b)), n: int64(len(b))}
}

// Date returns the DATE so many days after 1970-01-01.
func Date(days int64) Value { return Value{kind: KindDate, n: days} }

// Timestamp returns the TIMESTAMP so many microseconds after the Unix epoch.
func Timestamp(micros int64) Value { return Value{kind: KindTimestamp, n: micros} }

// Interval returns an INTERVAL.
func Interval(months int32, micros int64) Value {
	return Value{kind: KindInterval, n: micros, aux: months}
}

// Array returns an ARRAY that shares elems.
func Array(elems []Value) Value { return members(KindArray, elems) }

// Map returns a MAP that shares pairs: key, value, key, value and so on.
func Map(pairs []Value) Value { return members(KindMap, pairs) }

// Struct returns a STRUCT that shares pairs: name, value, name, value and so
// on. A JSON object with no declared type is a STRUCT.
func Struct(pairs []Value) Value { return members(KindStruct, pairs) }

func members(kind Kind, vs []Value) Value {
	return Value{kind: kind, ptr: unsafe.Pointer(unsafe.SliceData(vs)), n: int64(len(vs))}
}

// Kind returns the value's kind.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Bool returns a BOOLEAN's truth.
func (v Value) Bool() bool { return v.n != 0 }

// Int returns an integer, a DATE's days, or the microseconds of a TIMESTAMP or
// an INTERVAL.
func (v Value) Int() int64 { return v.n }

// Float returns a DOUBLE or a FLOAT.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Bits returns the width of an integer's or a float's type.
func (v Value) Bits() int { return int(v.aux) }

// Months returns an INTERVAL's months.
func (v Value) Months() int32 { return v.aux }

// Precision returns the precision of a DECIMAL's type.
func (v Value) Precision() int { return int(v.aux >> 8) }

// Scale returns the scale of a DECIMAL's type.
func (v Value) Scale() int { return int(v.aux & 0xff) }

// Unscaled returns a DECIMAL's digits, if they fit in 64 bits.
func (v Value) Unscaled() (n int64, fits bool) { return v.n, v.ptr == nil }

// BigUnscaled returns a DECIMAL's digits, which the caller must not change.
func (v Value) BigUnscaled() *apd.BigInt {
	if v.kind != KindDecimal || v.ptr == nil {
		return apd.NewBigInt(v.n)
	}
	return (*apd.BigInt)(v.ptr)
}

// Text returns the content of a STRING or a BINARY.
func (v Value) Text() string {
	if v.kind != KindString && v.kind != KindBytes {
		return ""
	}
	return unsafe.String((*byte)(v.ptr), v.n)
}

// Members returns an ARRAY's elements, or the pairs of a MAP or a STRUCT.
func (v Value) Members() []Value {
	if v.kind < KindArray {
		return nil
	}
	return unsafe.Slice((*Value)(v.ptr), v.n)
}

// Clone returns the same value in memory of its own.
func (v Value) Clone() Value {
	switch v.kind {
	case KindString, KindBytes:
		v.ptr = unsafe.Pointer(unsafe.StringData(strings.Clone(v.Text())))
	case KindArray, KindMap, KindStruct:
		own := make([]Value, v.n)
		for i, m := range v.Members() {
			own[i] = m.Clone()
		}
		return members(v.kind, own)
	}
	return v
}

// bytes returns the content of a STRING or a BINARY, which must not be changed.
func (v Value) bytes() []byte { return unsafe.Slice((*byte)(v.ptr), len(v.Text())) }
