// Package pending has the shape of the expression compiler, and refuses all input.
package pending

import (
	"errors"

	"github.com/assay/assay/schemas"
)

type Language uint8

const (
	Expr Language = iota
	SQL
)

type Scope struct {
	Column func(name string, fold bool) (int, *schemas.Type, error)
	Params map[string]schemas.Value
}
type Env struct {
	Slots []schemas.Value
	Now   int64
}
type Program struct{}
type Read struct {
	Slot int
	Path []string
	Fold bool
}
type Error struct{ Offset int }

var errMissing = errors.New("this build has no expression compiler")

func (e *Error) Error() string                                   { return errMissing.Error() }
func Compile(Language, string, Scope) (*Program, error)          { return nil, errMissing }
func CompilePredicate(Language, string, Scope) (*Program, error) { return nil, errMissing }
func (*Program) Eval(*Env) (schemas.Value, error)                { return schemas.Value{}, errMissing }
func (*Program) Reads() []Read                                   { return nil }
func RowFilter(string) (string, int, bool)                       { return "", 0, false }
