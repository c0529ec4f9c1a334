package logdiff

import (
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

const (
	maxExamples = 20
	// maxShownName is the most bytes of a name in a sentence.
	maxShownName = 80
)

// examples keeps the first few different names that it is given, for a message.
type examples struct {
	names []string
	more  bool
}

func (e *examples) add(name string) {
	switch {
	case e.more || slices.Contains(e.names, name):
	case len(e.names) == maxExamples:
		e.more = true
	default:
		e.names = append(e.names, strings.Clone(name))
	}
}

func (e *examples) String() string {
	var shown []string
	for _, name := range slices.Sorted(slices.Values(e.names)) {
		shown = append(shown, text.Name(text.Shorten(name, maxShownName)))
	}
	if e.more {
		shown = append(shown, "and more")
	}
	return strings.Join(shown, ", ")
}
