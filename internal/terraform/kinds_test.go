package terraform

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestEachTargetTypeHasAWholeRowThatIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/terraform.md")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for _, provider := range providers {
		for _, targetType := range provider.TargetTypes() {
			count++
			if k := kinds[targetType]; len(k.resources) == 0 || k.check == nil || k.reverts == nil || k.draft == nil {
				t.Errorf("kinds has no whole row for %s", targetType)
			}
			if !strings.Contains(string(docs), "| `"+string(targetType)+"`") {
				t.Errorf("docs/terraform.md has no row for %s", targetType)
			}
		}
	}
	if count != len(kinds) {
		t.Errorf("the config has %d target types, and kinds has %d rows", count, len(kinds))
	}
}

// A kind costs a file and a row only while the shared files know nothing of it.
func TestSharedFilesNameNoKind(t *testing.T) {
	ownFile := func(at token.Position) bool { return strings.HasPrefix(at.Filename, "kind_") }
	var resources []string
	for _, k := range kinds {
		resources = slices.Concat(resources, k.types(), k.uncovered, k.related)
		if k.routes != nil {
			resources = append(resources, k.routes.types...)
		}
	}
	positions, files := token.NewFileSet(), []*ast.File{}
	names, _ := filepath.Glob("*.go")
	for _, name := range filter(names, func(name string) bool { return !strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	exports := func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	if _, err := (&types.Config{Importer: importer.ForCompiler(positions, "gc", exports)}).Check("terraform", positions, files, info); err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, file := range filter(files, func(file *ast.File) bool { return !ownFile(positions.Position(file.Pos())) }) {
		for node := range ast.Preorder(file) {
			switch at := positions.Position(node.Pos()); node := node.(type) {
			case *ast.BasicLit:
				if text, _ := strconv.Unquote(node.Value); text != azureAPIResource && slices.Contains(resources, text) {
					t.Errorf("%s names the resource type %s: ask the kind's row instead", at, text)
				}
			case *ast.Ident:
				switch used := info.Uses[node]; {
				case used == nil || !ownFile(positions.Position(used.Pos())):
				case at.Filename == "kinds.go" && used.Type().String() == "terraform.kind":
					rows++
				default:
					t.Errorf("%s uses %s of %s: ask the kind's row instead", at, node.Name, positions.Position(used.Pos()).Filename)
				}
			}
		}
	}
	if rows != len(kinds) {
		t.Errorf("kinds.go names %d rows of a kind_*.go, and has %d", rows, len(kinds))
	}
}
