// Apidiff prints the changes between two trees of a module that could break a
// program which imports it, and exits 1 if there are any:
//
//	apidiff OLD_DIR NEW_DIR
//
// The stock command compares a type of another package by its path alone. So it
// misses a field that is gone from an internal type which the API exposes, and
// reports a harmless move of that type. This one hands the same library each
// module as a single package, in which the internal types are unexported.
package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// exported goes before a qualified name, since a capital is what exports it.
const exported = "Exported:"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apidiff OLD_DIR NEW_DIR")
		os.Exit(2)
	}
	before, beforeErr := load(os.Args[1])
	after, afterErr := load(os.Args[2])
	if err := errors.Join(beforeErr, afterErr); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(2)
	}
	// The library names a method by its own package, and then by its type's.
	doubled := regexp.MustCompile(`^\./[\w/]+\.(\(\*)?` + regexp.QuoteMeta(before.Path()) + `\.`)
	code := 0
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			fmt.Println(strings.ReplaceAll(doubled.ReplaceAllString(change.Message, "$1"), exported, ""))
			code = 1
		}
	}
	os.Exit(code)
}

// load returns the API of the module in dir.
func load(dir string) (*types.Package, error) {
	// Listing first spares compiling the programs, and what only they import.
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range all {
		if p.Name != "main" && !isInternal(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 || all[0].Module == nil {
		return nil, fmt.Errorf("%s holds no module with a public package", dir)
	}
	public, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(public) > 0 {
		return nil, fmt.Errorf("cannot compile %s", dir)
	}
	merged, seen := types.NewPackage(all[0].Module.Path, "api"), map[*types.Package]bool{}
	for _, p := range public {
		merge(merged, p.Types, seen)
	}
	return merged, nil
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// merge moves the names of from, and of the module's packages that it imports, into module.
func merge(module, from *types.Package, seen map[*types.Package]bool) {
	if seen[from] || !strings.HasPrefix(from.Path()+"/", module.Path()+"/") {
		return
	}
	seen[from] = true
	for _, imported := range from.Imports() {
		merge(module, imported, seen)
	}
	for _, name := range from.Scope().Names() {
		object, qualified := from.Scope().Lookup(name), from.Path()+"."+name
		if object.Exported() && !isInternal(from.Path()) {
			qualified = exported + qualified
		}
		switch object := object.(type) {
		case *types.TypeName:
			// In place, since its type points back at it.
			*object = *types.NewTypeName(token.NoPos, module, qualified, object.Type())
			module.Scope().Insert(object)
		case *types.Func:
			module.Scope().Insert(types.NewFunc(token.NoPos, module, qualified, object.Signature()))
		case *types.Var:
			module.Scope().Insert(types.NewVar(token.NoPos, module, qualified, object.Type()))
		case *types.Const:
			module.Scope().Insert(types.NewConst(token.NoPos, module, qualified, object.Type(), object.Val()))
		}
	}
}
