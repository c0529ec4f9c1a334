package main

import (
	"fmt"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// A change may stop a program from compiling.
type change struct{ name, what string }

// incompatibleChanges compares the public packages of the modules in two folders.
func incompatibleChanges(oldFolder, newFolder string) ([]change, error) {
	before, err := load(oldFolder)
	if err != nil {
		return nil, err
	}
	after, err := load(newFolder)
	if err != nil {
		return nil, err
	}
	followAliases(before, after)

	var changes []change
	for _, c := range apidiff.ModuleChanges(before, after).Changes {
		if !c.Compatible {
			subject, what, _ := strings.Cut(c.Message, ": ")
			changes = append(changes, change{plainName(before.Path, subject), what})
		}
	}
	return changes, nil
}

// load returns the packages that another module can import.
func load(folder string) (*apidiff.Module, error) {
	loaded, err := packages.Load(&packages.Config{
		Dir:        folder,
		Mode:       packages.NeedName | packages.NeedImports | packages.NeedTypes | packages.NeedModule,
		BuildFlags: []string{"-trimpath"}, // lets the build cache serve a release that is unpacked in a new folder
	}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		return nil, fmt.Errorf("%s has no module that compiles", folder)
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, p := range loaded {
		if p.Name != "main" && !isInternal(p.Types) {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module, nil
}

func isInternal(p *types.Package) bool { return strings.Contains(p.Path()+"/", "/internal/") }

// followAliases makes up for apidiff's looking at one package at a time. It would take a type that has moved
// and left an alias for another type, and would never look at the fields and methods of an internal type
// that an alias exports. So each such type is presented to it as if it were declared where its alias is.
func followAliases(before, after *apidiff.Module) {
	for _, old := range before.Packages {
		i := slices.IndexFunc(after.Packages, func(p *types.Package) bool { return p.Path() == old.Path() })
		if i < 0 {
			continue
		}
		for _, name := range old.Scope().Names() {
			was, is := namedType(old, name), namedType(after.Packages[i], name)
			if was == nil || is == nil {
				continue
			}
			if isInternal(was.Obj().Pkg()) {
				redeclare(was, old, name)
			}
			if was.Obj().Pkg() == old && is.Obj().Pkg() != after.Packages[i] {
				redeclare(is, after.Packages[i], was.Obj().Name())
			}
		}
	}
}

// namedType returns the type that p exports under a name, through any aliases, if some package declares it.
func namedType(p *types.Package, name string) *types.Named {
	if object, ok := p.Scope().Lookup(name).(*types.TypeName); ok && object.Exported() {
		if t, ok := types.Unalias(object.Type()).(*types.Named); ok && t.Obj().Pkg() != nil {
			return t
		}
	}
	return nil
}

// redeclare gives t another package and name. It does so in place, so that every use of t follows.
func redeclare(t *types.Named, p *types.Package, name string) {
	*t.Obj() = *types.NewTypeName(t.Obj().Pos(), p, name, t)
	methods := t.Methods()
	if i, ok := t.Underlying().(*types.Interface); ok {
		methods = i.ExplicitMethods()
	}
	for m := range methods {
		if m.Exported() {
			*m = *types.NewFunc(m.Pos(), p, m.Name(), m.Signature())
		}
	}
}

// notation matches what apidiff adds to a name: the marks of a receiver, type parameters, and a remark after a comma.
var notation = regexp.MustCompile(`[(*)]|\[.*?\]|,.*`)

// plainName turns apidiff's "./driver/sim.(*GPU).Run" into "sim.GPU.Run".
func plainName(module, subject string) string {
	if importPath, ok := strings.CutPrefix(subject, "package "); ok {
		return importPath
	}
	name := notation.ReplaceAllString(subject, "")
	if !strings.Contains(name, "/") { // it is in the module's top package
		name = module + "." + name
	}
	return path.Base(name)
}
