package quarantine

import "time"

// Selection chooses open quarantine entries. An entry must meet every field
// that is set, and any one value of a list.
type Selection struct {
	// Rules and Outcomes must be met by the same violation.
	Rules, Outcomes []string
	IDs, Keys       []string
	// Where is an SQL predicate on the record as it was quarantined.
	Where string
	// Since and Until bound when it was quarantined. Until is not included.
	Since, Until time.Time
	Limit        int64
}
