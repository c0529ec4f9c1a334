package static

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cuevent/cuevent/internal/startup"
)

// A program is a file that can be rewritten, or has been.
type program struct {
	image []byte
	file  *elf.File

	// The parts that change, as they are stored.
	header     elf.Header64
	segments   []elf.Prog64
	sections   []elf.Section64
	plan       startup.Plan
	planOffset uint64
}

var errCutShort = errors.New("the file is cut short")

// read parses a program and checks that it can be rewritten, or has been. Its errors call the program "it", so the
// caller must name the file.
func read(image []byte) (p *program, err error) {
	// The standard library's readers are documented to panic on some damaged files.
	defer func() {
		if cause := recover(); cause != nil {
			p, err = nil, damaged(cause)
		}
	}()
	p = &program{image: image}
	isELF := bytes.HasPrefix(image, []byte(elf.ELFMAG))
	if isELF {
		if err := p.readELF(); err != nil {
			return nil, err
		}
	}
	build, err := buildinfo.Read(bytes.NewReader(image))
	switch {
	case err != nil && !isELF:
		return nil, errors.New("it is not an ELF file, as a program for Linux is")
	case err != nil:
		return nil, errors.New("it is not a Go program, or it has been packed")
	}
	if err := checkBuild(build); err != nil {
		return nil, err
	}
	if err := p.readHeaders(); err != nil {
		return nil, err
	}
	if !p.findPlan() {
		return nil, whyNoPlan(build)
	}
	if rewritten := p.plan.Entry != 0; rewritten != (p.header.Entry == p.plan.Start) {
		return nil, damaged("its entry point has been changed")
	}
	return p, p.checkHooks()
}

func damaged(cause any) error { return fmt.Errorf("the file is damaged: %v", cause) }

// readELF sets p.file, and checks that every segment and section lies within the file.
func (p *program) readELF() (err error) {
	p.file, err = elf.NewFile(bytes.NewReader(p.image))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	} else if err != nil {
		return damaged(err)
	}
	beyond := func(offset, size uint64) bool {
		return offset > uint64(len(p.image)) || size > uint64(len(p.image))-offset
	}
	for _, s := range p.file.Progs {
		if beyond(s.Off, s.Filesz) {
			return errCutShort
		}
	}
	for _, s := range p.file.Sections {
		if s.Type != elf.SHT_NOBITS && beyond(s.Offset, s.FileSize) {
			return errCutShort
		}
	}
	return nil
}

// readHeaders decodes the ELF header and its two tables in their stored form, which Rewrite can change and write
// back.
func (p *program) readHeaders() error {
	f, h := p.file, &p.header
	if f == nil || f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB || glibcLoaders[f.Machine] == "" {
		return damaged("its header does not match its build settings")
	}
	p.segments, p.sections = make([]elf.Prog64, len(f.Progs)), make([]elf.Section64, len(f.Sections))
	if !p.decodeAt(0, h) || int(h.Phentsize) != binary.Size(elf.Prog64{}) || int(h.Shentsize) != binary.Size(elf.Section64{}) ||
		!p.decodeAt(h.Phoff, p.segments) || !p.decodeAt(h.Shoff, p.sections) {
		return damaged("its tables of segments and sections are not as Go's linker writes them")
	}
	return nil
}

// findPlan searches the writable segments for the plan, sets p.plan and p.planOffset, and reports whether it found
// one. The magic string is not proof enough, since a program may embed another program. The real plan is the one
// whose Self is its own address.
func (p *program) findPlan() bool {
	for _, s := range p.segments {
		if elf.ProgType(s.Type) != elf.PT_LOAD || elf.ProgFlag(s.Flags)&elf.PF_W == 0 {
			continue
		}
		for data, at := p.contents(s), uint64(0); ; at++ {
			i := bytes.Index(data[at:], []byte(startup.Magic))
			if i < 0 {
				break
			}
			at += uint64(i)
			var plan startup.Plan
			if p.decodeAt(s.Off+at, &plan) && plan.Self == s.Vaddr+at {
				p.plan, p.planOffset = plan, s.Off+at
				return true
			}
		}
	}
	return false
}

func (p *program) contents(s elf.Prog64) []byte { return p.image[s.Off:][:s.Filesz] }

// decodeAt decodes the value at an offset, and reports whether the file holds one.
func (p *program) decodeAt(offset uint64, value any) bool {
	_, err := binary.Decode(p.image[min(offset, uint64(len(p.image))):], binary.LittleEndian, value)
	return err == nil
}

// wordAt returns the 64 bits at an address, or 0 if the file has none there.
func (p *program) wordAt(address uint64) (word uint64) {
	for _, s := range p.segments {
		if at := address - s.Vaddr; elf.ProgType(s.Type) == elf.PT_LOAD && at < s.Filesz {
			p.decodeAt(s.Off+at, &word)
		}
	}
	return word
}
