package site

import (
	"errors"

	"github.com/assay/assay/offsets"
)

var (
	// ErrData matches the errors for which the records are at fault.
	ErrData = errors.New("the data is at fault")
	// ErrUsage matches the errors for which the caller's request is at fault.
	ErrUsage = errors.New("the request is at fault")
	// ErrUnreachable matches the errors of Reach.
	ErrUnreachable = errors.New("no broker answers")
)

// blamed is an error that matches one of those, without saying so.
type blamed struct {
	error
	on error
}

func (b blamed) Is(target error) bool { return target == b.on }
func (b blamed) Unwrap() error        { return b.error }

// Blame marks err as permanent, and as matching on.
func Blame(on, err error) error { return offsets.Permanent(blamed{err, on}) }
