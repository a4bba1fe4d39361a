package rules

import "github.com/assay/assay/schemas"

func (rs *Ruleset) avroFormat(Options) schemas.Format { return nil }
