//go:build e2e

package crifaults

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/testkit"
)

// A call needs a request, and the types of those are unique where the names of
// methods are not. Each rig also refuses a method that it sees outside the matrix.
func TestMatrixHasEveryMethodInTheSource(t *testing.T) {
	methodOf := map[string]string{}
	for _, client := range []reflect.Type{reflect.TypeFor[runtimeapi.RuntimeServiceClient](), reflect.TypeFor[runtimeapi.ImageServiceClient]()} {
		for method := range client.Methods() {
			methodOf[method.Type.In(1).Elem().Name()] = method.Name
		}
	}
	called := map[string]bool{}
	err := filepath.WalkDir(filepath.Join(testkit.RepoRoot(t), "critools"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if name, ok := node.(*ast.SelectorExpr); ok && methodOf[name.Sel.Name] != "" {
				called[methodOf[name.Sel.Name]] = true
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Sorted(maps.Keys(matrix)), slices.Sorted(maps.Keys(called)); !slices.Equal(got, want) {
		t.Errorf("give each method that critools calls a row in the matrix:\nmatrix:   %v\ncritools: %v", got, want)
	}
	for method, scenes := range matrix {
		if len(scenes) == 0 {
			t.Errorf("%s has no scene", method)
		}
	}
}
