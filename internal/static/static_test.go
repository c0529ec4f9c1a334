package static_test

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/startup"
	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/testutil/gobuild"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// These tests only read programs. tests/platform/host runs them.

// build returns a program from testdata, for linux/amd64 unless env says otherwise.
func build(t *testing.T, name, env string, flags ...string) []byte {
	t.Helper()
	gobuild.NeedListedGo(t)
	image, err := os.ReadFile(gobuild.Linux(t, "./testdata/"+name, strings.Fields("GOARCH=amd64 "+env), flags...))
	require.NoError(t, err)
	return image
}

func rewritten(t require.TestingT, image []byte) []byte {
	image = bytes.Clone(image)
	changed, err := static.Rewrite(image)
	require.NoError(t, err)
	require.True(t, changed)
	return image
}

// refusal returns the error for a program, which must be left as it was.
func refusal(t *testing.T, image []byte) string {
	t.Helper()
	before := bytes.Clone(image)
	changed, err := static.Rewrite(image)
	require.Error(t, err)
	assert.False(t, changed)
	assert.True(t, bytes.Equal(before, image))
	return err.Error()
}

func parse(t require.TestingT, image []byte) *elf.File {
	f, err := elf.NewFile(bytes.NewReader(image))
	require.NoError(t, err)
	return f
}

func planOf(t *testing.T, image []byte) (plan startup.Plan) {
	t.Helper()
	at := bytes.Index(image, []byte(startup.Magic))
	require.Positive(t, at)
	_, err := binary.Decode(image[at:], binary.LittleEndian, &plan)
	require.NoError(t, err)
	return plan
}

func TestTheResultIsStaticAndOtherwiseTheSame(t *testing.T) {
	for _, env := range []string{"GOARCH=amd64", "GOARCH=arm64"} {
		for _, flags := range []string{"-ldflags=", "-ldflags=-s -w"} {
			before := build(t, "small", env, flags)
			after := rewritten(t, before)
			assert.True(t, bytes.Equal(after, rewritten(t, build(t, "small", env, flags))), "it is not reproducible")

			f := parse(t, after)
			for _, s := range f.Progs {
				assert.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC, elf.PT_NULL}, s.Type)
			}
			for i, s := range f.Sections {
				assert.NotContains(t, []elf.SectionType{elf.SHT_DYNAMIC, elf.SHT_DYNSYM, elf.SHT_RELA, elf.SHT_HASH}, s.Type)
				assert.NotContains(t, []string{".interp", ".dynamic"}, s.Name)
				if s.Type != elf.SHT_NOBITS && s.Name != ".noptrdata" && s.Name != ".note.go.buildid" { // the first holds the plan
					old := parse(t, before).Sections[i]
					assert.True(t, bytes.Equal(before[old.Offset:][:old.FileSize], after[s.Offset:][:s.FileSize]), s.Name)
				}
			}
			want, _ := buildinfo.Read(bytes.NewReader(before))
			got, err := buildinfo.Read(bytes.NewReader(after))
			require.NoError(t, err)
			assert.Equal(t, want, got)

			again := bytes.Clone(after)
			changed, err := static.Rewrite(again)
			require.NoError(t, err)
			assert.False(t, changed)
			assert.True(t, bytes.Equal(after, again))
		}
	}
}

func TestTheLoadersPathIsTheProgramsUnlessThatIsMusls(t *testing.T) {
	for linked, want := range map[string]string{
		"/opt/glibc/lib/ld.so":     "/opt/glibc/lib/ld.so",
		"/lib/ld-musl-x86_64.so.1": "/lib64/ld-linux-x86-64.so.2",
	} {
		plan := planOf(t, rewritten(t, build(t, "small", "", "-ldflags=-I "+linked)))
		assert.Equal(t, want, string(bytes.TrimRight(plan.Loader[:], "\x00")))
	}
	assert.Contains(t, refusal(t, build(t, "small", "", "-ldflags=-I /"+strings.Repeat("x", 255))), "has 256 bytes, and the limit is 255")
}

func TestAFileThatCannotBeHandledIsExplainedAndLeft(t *testing.T) {
	good := build(t, "small", "")
	replaced := func(pattern, with string) []byte {
		require.Regexp(t, pattern, string(good))
		return regexp.MustCompile(pattern).ReplaceAll(good, []byte(with))
	}
	moved := rewritten(t, good)
	moved[24]++ // e_entry
	for want, image := range map[string][]byte{
		"not an ELF file":                     []byte("#!/bin/sh\n"),
		"not an ELF file, as":                 nil,
		"cut short":                           good[:len(good)-1],
		"the file is cut short":               good[:40],
		"not a Go program":                    replaced(" Go buildinf:", " No buildinf:"),
		"built for windows/amd64":             build(t, "plain", "GOOS=windows"),
		"built for darwin/arm64":              build(t, "plain", "GOOS=darwin GOARCH=arm64"),
		"built for freebsd/amd64":             build(t, "plain", "GOOS=freebsd"),
		"built for linux/386":                 build(t, "plain", "GOARCH=386"),
		"built with cgo":                      build(t, "plain", "CGO_ENABLED=1"),
		"does not import cuevent":             build(t, "plain", ""),
		"nocuda tag":                          build(t, "small", "", "-tags=netgo,nocuda"),
		"build both from the same version":    replaced("cuevent start 1", "cuevent start 2"),
		"Go go1.99":                           replaced(`go1\.\d\d`, "go1.99"),
		"purego v0.99.0, whose C hooks":       replaced(`purego\tv0\.\d\d\.\d`, "purego\tv0.99.0"),
		"purego v0.12.0, whose C hooks":       replaced(`purego\tv0\.\d\d\.\d`, "purego\tv0.12.0"), // only its alpha is listed
		"a purego whose C hooks this cuevent": replaced(`_trampoline\x00`, "_springboar\x00"),
		"entry point has been changed":        moved,
	} {
		assert.Contains(t, refusal(t, image), want)
	}
}

// A padded file is some bytes and then any number of zeros. It counts the bytes that are read.
type padded struct {
	start []byte
	read  int
}

func (p *padded) ReadAt(to []byte, offset int64) (int, error) {
	clear(to)
	copy(to, p.start[min(offset, int64(len(p.start))):])
	p.read += len(to)
	return len(to), nil
}

func TestALargeFileIsRefusedByItsHeaders(t *testing.T) {
	good := build(t, "small", "")
	for _, c := range []struct {
		start []byte
		size  int64
		want  string
	}{
		{nil, 16 << 30, "not an ELF file"},
		{[]byte("GGUF"), 1 << 30, "not an ELF file"},
		{[]byte(elf.ELFMAG), 1 << 30, "damaged"},
		{good, 2 << 30, "it has 2147483648 bytes, and a program must be under 2 GiB"},
		{bytes.ReplaceAll(good, []byte(" Go buildinf:"), []byte(" No buildinf:")), 2<<30 - 1, "not a Go program"},
		{build(t, "plain", "GOARCH=386"), 1 << 30, "built for linux/386"},
		{build(t, "plain", "GOOS=windows"), 16 << 30, "built for windows/amd64"},
	} {
		file := &padded{start: c.start}
		_, err := static.Load(file, c.size)
		assert.ErrorContains(t, err, c.want)
		assert.Less(t, file.read, 1<<20, c.want)
	}

	image, err := static.Load(bytes.NewReader(good), int64(len(good)))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(good, image))
}

func TestGoBuildReplacesAStaticFile(t *testing.T) {
	plain, path := build(t, "small", ""), filepath.Join(testtool.Dir(t), "program")
	require.NoError(t, os.WriteFile(path, rewritten(t, plain), 0o700))
	gobuild.Linux(t, "./testdata/small", []string{"GOARCH=amd64"}, "-o", path)
	assert.True(t, bytes.Equal(plain, must(os.ReadFile(path))))

	own := parse(t, rewritten(t, build(t, "small", "", "-ldflags=-buildid=release/7"))).Section(".note.go.buildid")
	assert.Contains(t, string(must(own.Data())), "release/7")
}

// The program is linked as if by a purego that also had the runtime ask C for a stack's bounds.
func TestAHookThatTheEntryPointLeavesOnIsFound(t *testing.T) {
	dir, here := testtool.Dir(t), must(filepath.Abs("testdata/small"))
	files := map[string]string{
		"hook.go": "package main\nimport _ \"unsafe\"\n//go:linkname c x_cgo_getstackbound_trampoline\nvar c byte\n" +
			"//go:linkname hook _cgo_getstackbound\nvar hook = &c\n",
		"hook.s": "TEXT x_cgo_getstackbound_trampoline(SB), 4, $0\n\tRET\n",
	}
	overlay := map[string]string{}
	for name, content := range files {
		overlay[filepath.Join(here, name)] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	assert.Contains(t, refusal(t, build(t, "small", "", "-overlay="+filepath.Join(dir, "overlay"))), "x_cgo_getstackbound_trampoline is new to it")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThePlanOfAnEmbeddedProgramIsNotMistakenForItsOwn(t *testing.T) {
	image := build(t, "small", "")
	plan, data := planOf(t, image), parse(t, image).Section(".noptrdata")
	at := data.Offset
	require.Less(t, data.Addr+64, plan.Self)
	copy(image[at:], must(binary.Append(nil, binary.LittleEndian, plan))[:64])
	after := rewritten(t, image)
	assert.Equal(t, image[at:at+2048], after[at:at+2048])
	assert.Equal(t, plan.Start, parse(t, after).Entry)
}

func TestADamagedFileIsRefusedUntouchedOrRewrittenWhole(t *testing.T) {
	good := build(t, "small", "", "-ldflags=-s -w")
	f, plan := parse(t, good), bytes.Index(good, []byte(startup.Magic))
	sections := int(binary.LittleEndian.Uint64(good[40:]))
	type span struct{ start, size int }
	read := []span{ // the parts that Rewrite goes by
		{0, 64}, {64, 56 * len(f.Progs)}, {sections, 64 * len(f.Sections)}, {plan, 216},
		{int(f.Section(".go.buildinfo").Offset), 512}, {int(f.Section(".gopclntab").Offset), 72},
		{int(f.Section(".shstrtab").Offset), int(f.Section(".shstrtab").Size)},
	}
	var accepted, refused int
	seeded.Check(t, func(t *rapid.T) {
		image := bytes.Clone(good)
		for range rapid.IntRange(1, 4).Draw(t, "changes") {
			part := rapid.SampledFrom(read).Draw(t, "part")
			copy(image[part.start+rapid.IntRange(0, part.size-1).Draw(t, "at"):], rapid.OneOf(
				rapid.SliceOfN(rapid.Byte(), 1, 8), rapid.Just(make([]byte, 8)), rapid.Just(slices.Repeat([]byte{0xff}, 8))).Draw(t, "bytes"))
		}
		cut := rapid.IntRange(0, 7).Draw(t, "cut") == 7
		if cut {
			image = image[:rapid.IntRange(0, int(f.Section(".data").Offset)).Draw(t, "size")]
		}
		before := bytes.Clone(image)
		changed, err := static.Rewrite(image)
		if err != nil {
			refused++
			require.False(t, changed)
			require.True(t, bytes.Equal(before, image))
			return
		}
		accepted++
		require.False(t, cut)
		for _, s := range parse(t, image).Progs {
			require.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC}, s.Type)
		}
		changed, err = static.Rewrite(image)
		require.NoError(t, err)
		require.False(t, changed)
	})
	assert.Positive(t, min(accepted, refused))
}
