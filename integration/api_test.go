package integration

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite testdata/api.txt")

// Whatever is exported is frozen once released, so no change to it may slip by.
func TestExportedAPIIsAsListed(t *testing.T) {
	const list = "testdata/api.txt"
	var api []string
	for _, pkg := range []string{"config", "offsets", "quarantine", "rules", "schemas", "stream"} {
		paths, _ := filepath.Glob(filepath.Join("..", pkg, "*.go"))
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for _, export := range exportsOf(file) {
				api = append(api, pkg+"."+export)
			}
		}
	}
	slices.Sort(api)
	if *update {
		if err := os.WriteFile(list, []byte(strings.Join(api, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	listed, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(listed)), "\n"), api); diff != "" {
		t.Errorf("the API differs from %s; if that is meant, and removes nothing released, run with -update:\n%s", list, diff)
	}
}

// exportsOf returns a line for each exported name, field and method.
func exportsOf(file *ast.File) (lines []string) {
	add := func(owner, name, what string) {
		if ast.IsExported(name) && (owner == "" || ast.IsExported(owner)) {
			lines = append(lines, strings.TrimPrefix(fmt.Sprintf("%s.%s %s", owner, name, what), "."))
		}
	}
	addMembers := func(owner string, members *ast.FieldList) {
		for _, member := range members.List {
			what := types.ExprString(member.Type)
			if member.Tag != nil {
				what += " " + member.Tag.Value
			}
			if len(member.Names) == 0 {
				add(owner, baseName(member.Type), "embeds "+what)
			}
			for _, name := range member.Names {
				add(owner, name.Name, what)
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			owner := ""
			if n.Recv != nil {
				owner = baseName(n.Recv.List[0].Type)
			}
			add(owner, n.Name.Name, types.ExprString(n.Type))
		case *ast.ValueSpec:
			for _, name := range n.Names {
				add("", name.Name, "value")
			}
		case *ast.TypeSpec:
			switch kind := n.Type.(type) {
			case *ast.StructType:
				add("", n.Name.Name, "struct")
				addMembers(n.Name.Name, kind.Fields)
			case *ast.InterfaceType:
				add("", n.Name.Name, "interface")
				addMembers(n.Name.Name, kind.Methods)
			default:
				add("", n.Name.Name, "type "+types.ExprString(kind))
			}
		default:
			return true
		}
		return false
	})
	return lines
}

// baseName returns T for T, *T and pkg.T.
func baseName(e ast.Expr) string {
	name := strings.TrimPrefix(types.ExprString(e), "*")
	return name[strings.LastIndex(name, ".")+1:]
}
