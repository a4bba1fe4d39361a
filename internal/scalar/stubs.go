package scalar

import (
	"strings"
	"unicode/utf8"

	"github.com/assay/assay/schemas"
)

var (
	numberFunctions = []*Function{
		def("negative(value QUANTITY) ANY", "x", func(c *Context, a []Value) Value { return c.negate(a[0]) }),
		def("positive(value QUANTITY) ANY", "x", func(c *Context, a []Value) Value { return a[0] }),
	}
	textFunctions = []*Function{
		def("length(text STRING) INT", "x", func(c *Context, a []Value) Value { return integer(utf8.RuneCountInString(a[0].Text())) }),
		def("lower(text STRING) STRING", "x", lower),
	}
	timeFunctions = []*Function{
		def("current_timestamp|now() TIMESTAMP", "x", func(c *Context, a []Value) Value { return schemas.Timestamp(c.Now) }).volatile(),
	}
	arrayFunctions, mapFunctions, documentFunctions, encodingFunctions []*Function
)

type layout struct{}

func later(c *Context, _ []Value) Value { return c.Fail("this function is not available yet") }

var concat, size, abs, indentedJSON, reverse, distinct body = later, later, later, later, later, later

func lower(c *Context, a []Value) Value { return c.changeCase(a[0], 'A', strings.ToLower) }
func (c *Context) changeCase(v Value, _ byte, f func(string) string) Value {
	return schemas.String(f(v.Text()))
}
func textTest(func(string, string) bool) body       { return later }
func mapSide(int) body                              { return later }
func advance(s string, _ int64) int                 { return 0 }
func (c *Context) layout(string)                    {}
func (c *Context) zone(Value)                       {}
func (c *Context) parseJSON(Value) Value            { return later(c, nil) }
func (c *Context) joinMembers([]Value) []Value      { later(c, nil); return nil }
func (c *Context) round(Value, int, rounding) Value { return later(c, nil) }
