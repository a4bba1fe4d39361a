package schemas

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"
)

// schemaList is a Resolver whose ids are positions, from 1.
type schemaList []*AvroSchema

func (l *schemaList) Lookup(_ context.Context, id SchemaID) (WriterSchema, error) {
	if id.Number == 0 || int(id.Number) > len(*l) {
		return WriterSchema{}, ErrNoSuchSchema
	}
	return WriterSchema{Avro: (*l)[id.Number-1]}, nil
}

func (l *schemaList) Publish(_ context.Context, _ string, s WriterSchema) (SchemaID, error) {
	if !slices.Contains(*l, s.Avro) {
		*l = append(*l, s.Avro)
	}
	return SchemaID{Number: uint32(slices.Index(*l, s.Avro) + 1)}, nil
}

// Any value of any other record, put anywhere, must come back as the same JSON
// from bytes that goavro can read too.
func TestEditedAvroReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema, _, body, _ := drawAvro(t)
		known := &schemaList{schema}
		f := NewAvroFormat(AvroOptions{Schemas: known, Subject: "silver"})
		doc, err := f.Document(context.Background(), framed(body))
		if err != nil {
			t.Fatal(err)
		}
		at := &doc
		for inner := &at.Members()[1]; inner.kind == KindStruct && rapid.Bool().Draw(t, "deeper"); inner = &at.Members()[1] {
			at = inner
		}
		_, other := drawAvroRecord(t, 2, new(int)).draw(t)
		switch pairs := slices.Clone(at.Members()); rapid.IntRange(0, 3).Draw(t, "edit") {
		case 0:
			*at = Struct(append(pairs, String("added"), other))
		case 1:
			*at = Struct(append(pairs[2:], String("added"), Int(1, 32)))
		case 2:
			at.Members()[1] = Value{}
		case 3:
			at.Members()[1] = Array([]Value{other, {}, other})
		}
		want := doc.Clone()
		value, _, err := f.Forward(context.Background(), nil, doc)
		if err != nil {
			t.Fatalf("%s into %s: %v", want, schema, err)
		}
		if value == nil {
			value = framed(body).Value
		}
		derived := (*known)[value[4]-1]
		got, err := readAvro(t, mustAvro(t, derived.text), nil, value[idPrefix:])
		if err != nil || withoutNulls(got) != withoutNulls(want) {
			t.Fatalf("by %s\ngot  %s, %v\nwant %s", derived, got, err, want)
		}
		codec, err := goavro.NewCodec(derived.text)
		if err != nil {
			t.Fatalf("%s: %v", derived, err)
		}
		if _, rest, err := codec.NativeFromBinary(value[idPrefix:]); err != nil || len(rest) > 0 {
			t.Fatalf("goavro by %s: %v, with %d bytes left", derived, err, len(rest))
		}
	})
}

// withoutNulls prints a value but for its null fields, which mean the same as
// absent ones. A whole number put in a float's place is widened, and stays equal.
func withoutNulls(v Value) string {
	if v.kind == KindFloat {
		return strings.TrimSuffix(string(v.AppendJSON(nil)), ".0")
	}
	if v.kind < KindArray {
		return string(v.AppendJSON(nil))
	}
	var parts []string
	for i, all := 0, v.Members(); i < len(all); i++ {
		if v.kind != KindArray && i%2 == 0 && all[i+1].IsNull() {
			i++
			continue
		}
		parts = append(parts, withoutNulls(all[i]))
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func TestEditKeepsTheBytesOfOtherFields(t *testing.T) {
	schema := mustAvro(t, `{"type":"record","name":"R","fields":[
		{"name":"events","type":{"type":"array","items":{"type":"record","name":"E","fields":[
			{"name":"at","type":{"type":"long","logicalType":"timestamp-nanos"}},{"name":"n","type":"int"}]}}},
		{"name":"either","type":["string",{"type":"enum","name":"S","symbols":["A"]}]}]}`)
	f := NewAvroFormat(AvroOptions{Schemas: oneSchema{schema}})
	doc, err := f.Document(t.Context(), framed(varints(1, 123456789, 1, 0, 1, 0)))
	if err != nil {
		t.Fatal(err)
	}
	doc.Members()[1].Members()[0].Members()[3] = Int(7, 64)
	got, _, err := f.Forward(t.Context(), nil, doc)
	if want := framed(varints(1, 123456789, 7, 0, 1, 0)).Value; err != nil || !slices.Equal(got, want) {
		t.Errorf("got % x, %v; want % x", got, err, want)
	}
}

func TestParseAvro(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"type\": record}":           "at line 2",
		`"string"`:                       "must be a record",
		oneField(`"strng"`):              `field "x": unknown type "strng"; did you mean "string"?`,
		oneField(`["int","int"]`):        `holds "int" twice`,
		oneField(`[["int"]]`):            "cannot hold a union",
		oneField(`{"type":"array"}`):     `"items" is missing`,
		oneField(oneField(`"int"`)):      "already defined",
		oneField(`{"type":"fixed"}`):     `needs a "name"`,
		doubling(40):                     "too large",
		strings.Repeat("[", 300) + `"a"`: "not JSON",
	} {
		if _, err := ParseAvro(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}

	// goavro panics on the second decimal, and refuses the default.
	s := mustAvro(t, "\ufeff"+`{"type":"record","name":"a.R","fields":[
		{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":5}},
		{"name":"b","type":[{"type":"bytes","logicalType":"decimal","precision":64},"null"],"default":"\u0000"},
		{"name":"c","type":["int","long"]},
		{"name":"d","type":["int","string"]},
		{"name":"e","type":["null","R"]}]}`)
	var got []string
	for _, c := range s.Columns() {
		got = append(got, c.Type.String()[:min(len(c.Type.String()), 13)])
	}
	if want := []string{"DECIMAL(5,0)", "DECIMAL(38,0)", "BIGINT", (*Type)(nil).String(), "STRUCT<a:DECI"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// doubling returns a schema that has 2^n fields once its names are written out.
func doubling(n int) string {
	inner, name := `"null"`, `"null"`
	for i := range n {
		own := `"T` + strings.Repeat("x", i) + `"`
		inner, name = `{"type":"record","name":`+own+`,"fields":[{"name":"a","type":`+inner+`},{"name":"b","type":`+name+`}]}`, own
	}
	return inner
}

func TestConverterKeepsDifferences(t *testing.T) {
	c := NewAvroConverter(mustAvro(t, `{"type":"record","name":"R","fields":[
		{"name":"id","type":"long"},
		{"name":"amount","type":["null",{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}]},
		{"name":"currency","type":"string","default":"EUR"}]}`), nil)
	for _, test := range [][2]string{
		{`{"amount":12345678901234567890.12,"id":1}`, `{"id":1,"amount":12345678901234567890.12,"currency":"EUR"}`},
		{`{"id":"1"}`, `{"id":"1","amount":null,"currency":"EUR"}`},
		{`{"id":2,"currency":null,"tags":[1,"a"]}`, `{"id":2,"amount":null,"currency":null,"tags":[1,"a"]}`},
		{`{"id":3}`, `{"id":3,"amount":null,"currency":"EUR"}`},
	} {
		body, schema, err := c.FromJSON(nil, []byte(test[0]))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := NewAvroSplitter(schema).AppendJSON(nil, body); err != nil || string(got) != test[1] {
			t.Errorf("%s: got %s, %v", test[0], got, err)
		}
	}
}
