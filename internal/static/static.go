// Package static rewrites a program so that it starts at the entry point in package startup,
// and needs no interpreter. It changes only headers, the program's plan and its build ID, and adds
// nothing. Its errors call the program "it", so the caller must name the file.
package static

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/startup"
)

// glibcLoaders has a path for each processor that the entry point is written for.
var glibcLoaders = map[elf.Machine]string{
	elf.EM_X86_64:  "/lib64/ld-linux-x86-64.so.2",
	elf.EM_AARCH64: "/lib/ld-linux-aarch64.so.1",
}

// Rewrite changes the bytes of a program in place, and reports false if that had been done
// already. After an error they are as they were.
func Rewrite(image []byte) (changed bool, err error) {
	p, err := read(image)
	if err != nil || p.plan.Entry != 0 {
		return false, err
	}
	if err := p.fillPlan(); err != nil {
		return false, err
	}
	p.hideSegments()
	p.hideSections()
	p.changeBuildID()
	p.header.Entry = p.plan.Start

	p.encodeAt(0, p.header)
	p.encodeAt(p.header.Phoff, p.segments)
	p.encodeAt(p.header.Shoff, p.sections)
	p.encodeAt(p.planOffset, p.plan)
	return true, nil
}

// fillPlan copies into the plan what Rewrite is about to take out of the headers: the runtime's entry point, the
// loader's path and the program headers. The entry point needs them to hand the program to glibc's loader.
func (p *program) fillPlan() error {
	plan := &p.plan
	loader, err := p.loaderPath()
	if err != nil {
		return err
	}
	copy(plan.Loader[:], loader)

	// glibc finds the program's address from PT_PHDR, and its own name from PT_INTERP.
	forLoader := slices.Clone(p.segments)
	for i := range forLoader {
		switch s := &forLoader[i]; elf.ProgType(s.Type) {
		case elf.PT_PHDR:
			p.pointIntoPlan(s, startup.HeadersOffset)
		case elf.PT_INTERP:
			p.pointIntoPlan(s, startup.LoaderOffset)
			s.Filesz, s.Memsz = uint64(len(loader)+1), uint64(len(loader)+1)
		}
	}
	if _, err := binary.Encode(plan.Headers[:], binary.LittleEndian, forLoader); err != nil {
		return fmt.Errorf("it has %d segments, which is more than Go's linker makes", len(forLoader))
	}
	plan.Entry, plan.HeaderCount = p.header.Entry, uint64(len(forLoader))
	if relocs := p.file.Section(".rela"); relocs != nil {
		plan.Relocs, plan.RelocsEnd = relocs.Addr, relocs.Addr+relocs.Size
	}
	return nil
}

func (p *program) pointIntoPlan(s *elf.Prog64, offset uint64) {
	s.Off, s.Vaddr, s.Paddr = p.planOffset+offset, p.plan.Self+offset, p.plan.Self+offset
}

// loaderPath returns the path at which to look for glibc's loader.
func (p *program) loaderPath() (string, error) {
	i := slices.IndexFunc(p.segments, func(s elf.Prog64) bool { return elf.ProgType(s.Type) == elf.PT_INTERP })
	if i < 0 {
		return "", errors.New("it names no interpreter, so another tool has changed it; rewrite it straight after go build")
	}
	path, _, _ := bytes.Cut(p.contents(p.segments[i]), []byte{0})
	switch {
	case bytes.Contains(path, []byte("ld-musl-")): // Go's linker chooses that when it runs on Alpine
		return glibcLoaders[p.file.Machine], nil
	case len(path) >= len(p.plan.Loader):
		return "", fmt.Errorf("its interpreter's path has %d bytes, and the limit is %d", len(path), len(p.plan.Loader)-1)
	}
	return string(path), nil
}

// hideSegments removes the interpreter and the dynamic section from the program headers, so that the kernel starts
// the program without looking for a loader.
func (p *program) hideSegments() {
	kept := slices.DeleteFunc(p.segments, func(s elf.Prog64) bool { // which zeroes the entries after them
		return elf.ProgType(s.Type) == elf.PT_INTERP || elf.ProgType(s.Type) == elf.PT_DYNAMIC
	})
	p.header.Phnum = uint16(len(kept))
	for i := range kept {
		if s := &kept[i]; elf.ProgType(s.Type) == elf.PT_PHDR {
			s.Filesz = uint64(binary.Size(kept))
			s.Memsz = s.Filesz
		}
	}
}

// hideSections marks the sections that only the loader reads as plain data. Otherwise a tool that reads sections,
// and not segments, would still take the program for a dynamic one. Such tools know some sections by name, so each
// name also loses its leading dot.
func (p *program) hideSections() {
	linking := []string{".interp", ".dynamic", ".dynsym", ".dynstr", ".hash", ".gnu.version", ".rela"}
	for i, s := range p.file.Sections {
		if slices.ContainsFunc(linking, func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }) {
			h := &p.sections[i]
			h.Name++
			h.Type, h.Flags, h.Link, h.Info, h.Entsize = uint32(elf.SHT_PROGBITS), h.Flags&^uint64(elf.SHF_INFO_LINK), 0, 0, 0
		}
	}
}

// changeBuildID makes go build see that the file is no longer its own work. It would otherwise take the file to be up
// to date, and leave a static program to someone who had asked for the default one. The go command writes an ID of
// four hashes and compares the first. An ID of another form is the user's own, and stays. So does the GNU build ID,
// by which profilers find symbols.
func (p *program) changeBuildID() {
	const header, mark = 16, "static" // a note starts with three numbers and the name "Go"
	note := p.file.Section(".note.go.buildid")
	if note == nil || note.Type != elf.SHT_NOTE || note.FileSize < header {
		return
	}
	if hashes := bytes.Split(p.image[note.Offset:][header:note.FileSize], []byte("/")); len(hashes) == 4 {
		copy(hashes[0], mark)
	}
}

// encodeAt writes back a value that read has decoded from the same place, so it cannot fail.
func (p *program) encodeAt(offset uint64, value any) {
	_, _ = binary.Encode(p.image[offset:], binary.LittleEndian, value)
}
