package static

import (
	"bytes"
	"cmp"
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

// sizeLimit bounds the memory that Load takes. Go's linker keeps a program's code and data under it.
const sizeLimit = 2 << 30

// Load returns the bytes of a file of the given size, for [Rewrite]. It first checks the headers and the build
// settings, so a file of another kind is refused quickly however large it is.
func Load(file io.ReaderAt, size int64) (image []byte, err error) {
	defer recoverDamage(&err)
	if _, _, err := identify(io.NewSectionReader(file, 0, size)); err != nil {
		return nil, err
	}
	image = make([]byte, size)
	if _, err := file.ReadAt(image, 0); err != nil {
		return nil, err
	}
	return image, nil
}

// identify reads only a file's headers and build settings, and refuses it unless they are those of a program that
// can be rewritten.
func identify(r *io.SectionReader) (file *elf.File, build *buildinfo.BuildInfo, err error) {
	var magic [len(elf.ELFMAG)]byte
	if _, err := r.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if string(magic[:]) != elf.ELFMAG {
		return nil, nil, whyNotELF(r)
	}
	if r.Size() >= sizeLimit {
		return nil, nil, fmt.Errorf("it has %d bytes, and a program must be under %d GiB", r.Size(), sizeLimit>>30)
	}
	if file, err = readELF(r); err != nil {
		return nil, nil, err
	}
	if build, err = buildinfo.Read(r); err != nil {
		return nil, nil, errors.New("it is not a Go program, or it has been packed")
	}
	return file, build, checkBuild(build)
}

// whyNotELF returns the error for a file that is not ELF. It names the target of a Go program for another system.
func whyNotELF(r *io.SectionReader) error {
	notELF := errors.New("it is not an ELF file, as a program for Linux is")
	if build, err := buildinfo.Read(io.NewSectionReader(r, 0, min(r.Size(), sizeLimit))); err == nil {
		return cmp.Or(checkBuild(build), notELF)
	}
	return notELF
}

// read parses a program and checks that it can be rewritten, or has been.
func read(image []byte) (p *program, err error) {
	defer recoverDamage(&err)
	file, build, err := identify(io.NewSectionReader(bytes.NewReader(image), 0, int64(len(image))))
	if err != nil {
		return nil, err
	}
	p = &program{image: image, file: file}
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

// recoverDamage turns a panic into an error. The standard library's readers are documented to panic on some damaged
// files.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}

// readELF parses a file's tables, and checks that every segment and section lies within it.
func readELF(r *io.SectionReader) (*elf.File, error) {
	file, err := elf.NewFile(r)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, damaged(err)
	}
	end := uint64(r.Size())
	beyond := func(offset, size uint64) bool { return offset > end || size > end-offset }
	for _, s := range file.Progs {
		if beyond(s.Off, s.Filesz) {
			return nil, errCutShort
		}
	}
	for _, s := range file.Sections {
		if s.Type != elf.SHT_NOBITS && beyond(s.Offset, s.FileSize) {
			return nil, errCutShort
		}
	}
	return file, nil
}

// readHeaders decodes the ELF header and its two tables in their stored form, which Rewrite can change and write
// back.
func (p *program) readHeaders() error {
	f, h := p.file, &p.header
	if f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB || glibcLoaders[f.Machine] == "" {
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
