package static

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

// The releases of Go and purego whose programs are known to run with their hooks off.
// An entry is a minor release with all its patches, or one exact pre-release, which says nothing of the release that
// follows it. CONTRIBUTING.md says how to add one.
var (
	knownGo     = []string{"go1.25", "go1.26", "go1.27"}
	knownPurego = []string{"v0.11", "v0.12.0-alpha"}
)

const (
	cuevent = "github.com/cuevent/cuevent"
	purego  = "github.com/ebitengine/purego"
)

// release matches the major and minor parts of a version, such as go1.25 or v0.11.
var release = regexp.MustCompile(`(go|v)\d+\.\d+`)

const unknownHooks = "whose C hooks this cuevent does not know"

// checkBuild refuses a program that the entry point was not written for, or whose release of Go or purego may have
// hooks that the entry point would leave on. The first use of such a hook would crash the program.
func checkBuild(build *buildinfo.BuildInfo) error {
	switch platform := setting(build, "GOOS") + "/" + setting(build, "GOARCH"); {
	case platform == "/":
		return fmt.Errorf("it records no build settings, as a program that go build makes with %s or newer does", knownGo[0])
	case platform != "linux/amd64" && platform != "linux/arm64":
		return fmt.Errorf("it was built for %s, not for linux/amd64 or linux/arm64", platform)
	case setting(build, "CGO_ENABLED") != "0":
		return errors.New("it was built with cgo; build it with CGO_ENABLED=0")
	}
	if err := CheckGo(build.GoVersion); err != nil {
		return err
	}
	// Some test binaries list no modules, and a replaced module's version says nothing. Those programs are checked
	// by checkHooks alone.
	if m := dependency(build, purego); m != nil && m.Replace == nil {
		return checkRelease("purego", m.Version, knownPurego)
	}
	return nil
}

// CheckGo returns the error with which [Rewrite] refuses a program from this version of Go, or nil if it is listed.
func CheckGo(version string) error { return checkRelease("Go", version, knownGo) }

func checkRelease(name, version string, known []string) error {
	if slices.Contains(known, version) || slices.Contains(known, release.FindString(version)) {
		return nil
	}
	return fmt.Errorf("it was built with %s %s, %s; use %s, or a newer cuevent", name, version, unknownHooks, strings.Join(known, " or "))
}

// whyNoPlan returns the likely reason why findPlan found nothing in a program.
func whyNoPlan(build *buildinfo.BuildInfo) error {
	switch m := dependency(build, cuevent); {
	case slices.Contains(strings.Split(setting(build, "-tags"), ","), "nocuda"):
		return errors.New("it was built with the nocuda tag, so it is static already and can never load CUDA")
	case m != nil && dependency(build, purego) != nil:
		return fmt.Errorf("its cuevent, %s, has no start-up code that this command knows; upgrade it, and build both from the same version", m.Version)
	}
	return errors.New("it does not import cuevent")
}

func setting(build *buildinfo.BuildInfo, key string) string {
	for _, s := range build.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

func dependency(build *buildinfo.BuildInfo, path string) *debug.Module {
	for _, m := range append(build.Deps, &build.Main) {
		if m.Path == path {
			return m
		}
	}
	return nil
}

// hookFunction matches the functions that purego points the runtime's hooks at. The linker
// keeps one only if its hook is in use.
var hookFunction = regexp.MustCompile(`^x?_cgo_\w+_trampoline$`)

// checkHooks fails if purego has set a hook that the plan does not list, since the runtime would call C through it
// even without glibc. It reads the runtime's own table of functions, which a stripped program still has.
func (p *program) checkHooks() error {
	text := p.file.Section(".text")
	i := slices.IndexFunc(p.file.Sections, func(s *elf.Section) bool { return strings.HasSuffix(s.Name, ".gopclntab") })
	if text == nil || i < 0 {
		return damaged("it has no table of functions")
	}
	data, err := p.file.Sections[i].Data()
	if err != nil {
		return damaged(err)
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, text.Addr))
	if err != nil {
		return damaged(err)
	}
	functions := slices.DeleteFunc(table.Funcs, func(f gosym.Func) bool { return !hookFunction.MatchString(f.Name) })
	if len(functions) == 0 {
		return errors.New("it was built with a purego " + unknownHooks)
	}
	for _, f := range functions {
		if !slices.ContainsFunc(p.plan.Hooks[:], func(hook uint64) bool { return p.wordAt(hook) == f.Entry }) {
			return fmt.Errorf("it was built with a purego %s: %s is new to it", unknownHooks, f.Name)
		}
	}
	return nil
}
