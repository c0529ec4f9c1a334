package main

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// invoke runs the command in this process.
func invoke(args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = run(args, &out, &errs)
	return code, out.String(), errs.String()
}

func TestHelpGoesToStandardOutput(t *testing.T) {
	usages := map[string]string{"help": "<command>", "-h": "<command>", "--help": "<command>", "help help": "<command>"}
	for _, c := range commands {
		usages["help "+c.name], usages[c.name+" -h"], usages[c.name+" --help"] = c.name, c.name, c.name
		assert.Regexp(t, `(?m)^  `+c.name+` +\w`, overview())
	}
	for args, usage := range usages {
		code, stdout, stderr := invoke(strings.Fields(args)...)
		assert.Equal(t, 0, code, args)
		assert.Contains(t, stdout, "Usage: cuevent "+usage, args)
		assert.Empty(t, stderr, args)
	}
}

func TestBadUsageExitsTwo(t *testing.T) {
	for args, complaint := range map[string]string{
		"":                         "Usage: cuevent <command>",
		"docter":                   `unknown command "docter"`,
		"-json":                    `unknown command "-json"`,
		"help docter":              `unknown command "docter"`,
		"doctor -yaml":             "flag provided but not defined: -yaml",
		"doctor -json=maybe":       `invalid boolean value "maybe"`,
		"doctor json":              `unexpected argument "json"`,
		"static":                   "an argument is missing",
		"static -o= a":             "for flag -o: it is empty",
		"static a -o":              "flag needs an argument: -o",
		"static a -o b c":          `unexpected argument "c"`,
		"doctor -timeout 5":        `invalid value "5" for flag -timeout: it must be a number with a unit, such as`,
		"doctor -timeout 5secs":    "with a unit",
		"doctor -timeout 0":        "above 0",
		"doctor -timeout -1s":      "above 0",
		"static -o -h a":           "if it is a path, write ./-h",
		"demo -out -":              "cannot go to standard output",
		"demo -out=":               "it is empty",
		"demo -out -stage=hang":    "it looks like a flag",
		"diff a":                   "an argument is missing",
		"diff a b c":               "put the pattern in quotes",
		"diff a b -name (":         "missing closing )",
		"diff a b -by=":            "a key is empty",
		"diff a b -fail-over 0.1":  "write it with %",
		"view":                     "an argument is missing",
		"view a -o b.png":          "it must end in .html",
		"view a -o -":              "it must end in .html",
		"view a -port 70000":       "up to 65535",
		"view a -port 1 -o b.json": "-port has no use",
		"version 2":                `unexpected argument "2"`,
		"doctor -\x1bc":            `not defined: -\x1bc`,
	} {
		code, stdout, stderr := invoke(strings.Fields(args)...)
		assert.Equal(t, 2, code, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, complaint, args)
		assert.Contains(t, stderr, "Usage: cuevent", args)
	}
}

func TestADurationIsReadAsTyped(t *testing.T) {
	var d duration
	assert.NoError(t, d.Set(" 1.5m\r"))
	assert.Equal(t, duration(90*time.Second), d)
	_, help, _ := invoke("help", "doctor")
	assert.Contains(t, help, "(default 25s)")
}

func TestAPercentageIsReadAsTyped(t *testing.T) {
	for typed, want := range map[string]float64{"10%": 0.1, "10": 0.1, "10 %": 0.1, "+10%": 0.1, "0.5%": 0.005, "0": 0, "150%": 1.5} {
		assert.InDelta(t, want, must(parsePercentage(typed)), 1e-12, typed)
	}
	for _, typed := range []string{"", "%", "0.1", "1.1", "-5%", "ten", "10%%", "2,5%", "NaN%", "inf", "10ms"} {
		_, err := parsePercentage(typed)
		assert.Error(t, err, typed)
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	for _, arg := range []string{"version", "-version", "--version"} {
		code, stdout, _ := invoke(arg)
		assert.Equal(t, 0, code)
		assert.Equal(t, "cuevent "+moduleVersion()+" "+runtime.Version()+" "+runtime.GOOS+"/"+runtime.GOARCH+"\n", stdout)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputIsAFailure(t *testing.T) {
	var stderr strings.Builder
	assert.Equal(t, 1, run([]string{"version"}, fullDisk{}, &stderr))
	assert.Equal(t, "cuevent: no space left\n", stderr.String())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
