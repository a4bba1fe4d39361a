package files

import (
	"context"
	"errors"

	"github.com/assay/assay/schemas"
)

// converter brings a record from the file's format to the gate's. One that
// cannot be converted goes on as it is, for the gate to refuse.
type converter struct {
	options  Options
	fromJSON *schemas.AvroConverter
	schema   *schemas.AvroSchema // the last that was published
	id       schemas.SchemaID
	body     []byte
	value    []byte
}

func (c *converter) convert(ctx context.Context, from source, value []byte) ([]byte, error) {
	file, isAvro := from.(*container)
	var err error
	switch {
	case isAvro && (c.options.AsAvro || c.options.KeepAvro):
		return c.frame(ctx, file.schema, value)
	case isAvro:
		if c.value, err = file.splitter.AppendJSON(c.value[:0], value); err == nil {
			return c.value, nil
		}
	case c.options.AsAvro:
		if c.fromJSON == nil {
			c.fromJSON = schemas.NewAvroConverter(c.options.Avro, c.options.Columns)
		}
		var schema *schemas.AvroSchema
		if c.body, schema, err = c.fromJSON.FromJSON(c.body[:0], value); err == nil {
			return c.frame(ctx, schema, c.body)
		}
	}
	return value, nil
}

func (c *converter) frame(ctx context.Context, schema *schemas.AvroSchema, body []byte) ([]byte, error) {
	if schema != c.schema {
		if c.options.Schemas == nil {
			return nil, errors.New("there is no registry to give the Avro schema an id")
		}
		id, err := c.options.Schemas.Publish(ctx, c.options.Subject, schemas.WriterSchema{Avro: schema})
		if err != nil {
			return nil, err
		}
		c.schema, c.id = schema, id
	}
	c.value = append(c.id.AppendPrefix(c.value[:0]), body...)
	return c.value, nil
}
