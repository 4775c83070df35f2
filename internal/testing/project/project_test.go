// Package project_test checks the repository as a whole: its docs against the code, its links and its imports.
package project_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/org/evolve-deploy/internal/testing/conformance"
	"github.com/org/evolve-deploy/internal/testing/testfile"
)

const module = "github.com/org/evolve-deploy/"

const root = "../../.."

func filesEndingIn(t *testing.T, suffix string) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "testdata", "dist", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return err
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("no %s files: %v", suffix, err)
	}
	return names
}

func TestTheGridIsTrue(t *testing.T) {
	var grid strings.Builder
	for _, k := range conformance.Kinds {
		if strings.HasPrefix(k.Variant, "image") {
			continue // the same row as for a zip
		}
		fmt.Fprintf(&grid, "| `%s`%s |", k.Type, map[string]string{"alias": " with `alias`", "flex": ", Flex", "worker": ", a worker"}[k.Variant])
		for _, has := range []bool{k.Env, k.Stages, k.Labels, k.SeesCrash, k.SeesLaterCrash, k.History, k.Tasks, k.ErrorRate, k.Latency} {
			grid.WriteString(map[bool]string{true: " yes |", false: " – |"}[has])
		}
		grid.WriteString("\n")
	}
	if !strings.Contains(testfile.ReadText(t, root, "docs/terraform.md"), "---|\n"+grid.String()+"\n") {
		t.Errorf("the grid in docs/terraform.md must have these rows:\n%s", &grid)
	}
}

func TestEachRefusalHasItsSection(t *testing.T) {
	matches := func(pattern, file string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(testfile.ReadText(t, root, file), -1) {
			found = append(found, match[1])
		}
		return found
	}
	codes, sections := matches(`Code = "(.+)"`, "deploy/codes.go"), matches(`(?m)^## (.+)$`, "docs/refusals.md")
	if len(codes) == 0 || !slices.Equal(codes, sections) {
		t.Errorf("the codes are %v, the sections %v", codes, sections)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^:()#\s]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w\n# -]`)
	for _, name := range filesEndingIn(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(testfile.ReadText(t, root, name), -1) {
			file := name
			if match[1] != "" {
				file = path.Join(path.Dir(name), match[1])
			}
			if _, err := fs.Stat(os.DirFS(root), file); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, file)
			} else if anchor := match[2]; anchor != "" {
				headings := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(testfile.ReadText(t, root, file)), ""), " ", "-")
				if !strings.Contains(headings, "#-"+anchor+"\n") {
					t.Errorf("%s links to %s#%s, which has no such heading", name, file, anchor)
				}
			}
		}
	}
}

func TestImportsPointInwards(t *testing.T) {
	under := func(name string, prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name+"/", prefix+"/") })
	}
	sdks := []string{"github.com/aws", "cloud.google.com", "github.com/Azure"}
	for _, name := range filesEndingIn(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, testfile.ReadText(t, root, name), parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			own, ours := strings.CutPrefix(imported, module)
			switch {
			case under(imported, sdks...) && !under(name, "providers", "internal/sim", "e2e"),
				ours && under(name, "deploy") && !under(own, "deploy", "internal/expand", "internal/files", "internal/judge", "internal/memo", "internal/pace", "internal/panics", "internal/transport"),
				ours && under(name, "deploy") && !under(name, "deploy/hooks") && under(own, "deploy/hooks", "internal/transport"),
				ours && under(name, "providers") && under(own, "internal/cli", "internal/action", "internal/run", "internal/render", "deploy/hooks"),
				ours && under(own, "internal/sim") && !under(name, "internal/sim", "internal/demo", "internal/testing", "e2e"):
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}

// Outside its tables, code asks a kind's row what the kind is like, and never which kind it is.
func TestOnlyTheTablesNameAKind(t *testing.T) {
	const table = "deploy/config/kinds.go"
	var constants []string
	for _, match := range regexp.MustCompile(`(\w+) +TargetType = `).FindAllStringSubmatch(testfile.ReadText(t, root, table), -1) {
		constants = append(constants, match[1])
	}
	if !slices.Contains(constants, "ECS") {
		t.Fatalf("%s declares %v", table, constants)
	}
	tables := []string{table, "internal/terraform/kinds.go", "internal/testing/conformance/kinds.go", "providers/aws/aws.go", "providers/azure/azure.go", "providers/gcp/gcp.go"}
	exempt := regexp.MustCompile(`_test\.go$|^internal/(terraform/kind_|sim/|demo/)`) // a simulator seeds each kind, and the tour picks two
	for _, name := range filesEndingIn(t, ".go") {
		if slices.Contains(tables, name) || exempt.MatchString(name) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, testfile.ReadText(t, root, name), 0)
		if err != nil {
			t.Fatal(err)
		}
		qualifier := "config."
		if file.Name.Name == "config" {
			qualifier = ""
		}
		for node := range ast.Preorder(file) {
			switch node.(type) {
			case *ast.Ident, *ast.SelectorExpr:
				if constant, ok := strings.CutPrefix(types.ExprString(node.(ast.Expr)), qualifier); ok && slices.Contains(constants, constant) {
					t.Errorf("%s names the kind %s: give the kind's row a field instead", name, constant)
				}
			}
		}
	}
}
