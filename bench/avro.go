package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"
)

// avroType says how a column's type is declared and how goavro names its branch of a union.
type avroType struct{ schema, branch string }

var avroTypes = map[string]avroType{
	"BIGINT":    {`"long"`, "long"},
	"INT":       {`"int"`, "int"},
	"DOUBLE":    {`"double"`, "double"},
	"BOOLEAN":   {`"boolean"`, "boolean"},
	"STRING":    {`"string"`, "string"},
	"TIMESTAMP": {`{"type":"long","logicalType":"timestamp-micros"}`, "long.timestamp-micros"},
}

type avroField struct {
	avroType
	name    string
	notNull bool
}

// asAvro registers a schema made from the columns, and returns the values in Confluent's wire format.
func asAvro(ctx context.Context, registry string, columns mapping, values [][]byte) ([][]byte, error) {
	if len(columns) == 0 {
		return nil, errors.New("the avro contender needs schema.columns; leave it out with -contenders")
	}
	var (
		fields   []avroField
		declared []string
	)
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		kind, notNull := strings.CutSuffix(strings.ToUpper(fmt.Sprint(columns[name])), " NOT NULL")
		t, ok := avroTypes[kind]
		if !ok {
			return nil, fmt.Errorf("the avro contender cannot write %s, a %s; leave it out with -contenders", name, kind)
		}
		if !notNull {
			t.schema = `["null",` + t.schema + `]`
		}
		fields = append(fields, avroField{t, name, notNull})
		declared = append(declared, fmt.Sprintf(`{"name":%q,"type":%s}`, name, t.schema))
	}
	schema := `{"type":"record","name":"Row","fields":[` + strings.Join(declared, ",") + `]}`
	codec, err := goavro.NewCodec(schema)
	if err != nil {
		return nil, err
	}
	client, err := sr.NewClient(sr.URLs(registry))
	if err != nil {
		return nil, err
	}
	registered, err := client.CreateSchema(ctx, "bench-value", sr.Schema{Schema: schema})
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(values))
	for i, value := range values {
		row, err := avroRow(fields, value)
		if err == nil {
			encoded[i], err = codec.BinaryFromNative(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), row)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d as Avro: %w", i+1, err)
		}
	}
	return encoded, nil
}

func avroRow(fields []avroField, value []byte) (row mapping, err error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if err := decoder.Decode(&row); err != nil || row == nil {
		return nil, errors.New("not a JSON object")
	}
	for _, f := range fields {
		v := row[f.name]
		switch text := v.(type) {
		case json.Number:
			if f.branch == "double" {
				v, err = text.Float64()
			} else {
				v, err = text.Int64()
			}
		case string:
			if f.branch == avroTypes["TIMESTAMP"].branch {
				v, err = time.Parse(time.RFC3339, text)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if v != nil && !f.notNull {
			v = goavro.Union(f.branch, v)
		}
		row[f.name] = v
	}
	return row, nil
}
