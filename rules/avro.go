package rules

import "github.com/assay/assay/schemas"

func (rs *Ruleset) avroFormat(o Options) schemas.Format {
	var assigned []schemas.Path
	for _, s := range rs.steps {
		if s.column != nil {
			assigned = append(assigned, s.column)
		}
	}
	return schemas.NewAvroFormat(schemas.AvroOptions{
		Schema:   rs.spec.Avro,
		Columns:  rs.layout.Columns(),
		Debezium: rs.spec.Envelope == EnvelopeDebezium,
		Assigned: assigned,
		Schemas:  o.Schemas,
		Subject:  o.Subject,
	})
}
