package logdiff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

// A pair is a row of each log, which are compared with each other. If a log has no such spans, its row is empty.
type pair struct {
	rowKey
	where    string // such as "host" or "gpu0"
	old, new *row
}

// pairRows matches the rows of two logs, and returns them in the order of their names.
func pairRows(before, after *Log) (pairs []pair) {
	keys := maps.Clone(before.rows)
	maps.Copy(keys, after.rows)
	none := &rowSet{all: new(row)}
	for key := range keys {
		a, b := cmp.Or(before.rows[key], none), cmp.Or(after.rows[key], none)
		devicesA, devicesB := slices.Sorted(maps.Keys(a.byDevice)), slices.Sorted(maps.Keys(b.byDevice))
		switch {
		case key.place == onHost:
			pairs = append(pairs, pair{key, "host", a.all, b.all})
		case slices.Equal(devicesA, devicesB):
			for _, device := range devicesA {
				pairs = append(pairs, pair{key, describeDevices(device), a.byDevice[device], b.byDevice[device]})
			}
		case a == none || b == none:
			pairs = append(pairs, pair{key, describeDevices(append(devicesA, devicesB...)...), a.all, b.all})
		default: // nothing says which GPU took the place of which
			pairs = append(pairs, pair{key, describeDevices(devicesA...) + " to " + describeDevices(devicesB...), a.all, b.all})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(strings.Compare(a.name, b.name), shorterFirst(a.group, b.group), shorterFirst(a.where, b.where))
	})
	return pairs
}

// shorterFirst orders texts so that "batch=8" comes before "batch=16".
func shorterFirst(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func describeDevices(ordinals ...int) string {
	names := make([]string, len(ordinals))
	for i, ordinal := range ordinals {
		names[i] = fmt.Sprint("gpu", ordinal)
	}
	return strings.Join(names, "+")
}

// label returns the printable name of the pair, such as "bert [gpu0 batch=8]".
func (p *pair) label() string {
	return fmt.Sprintf("%s [%s]", text.Name(p.name), strings.TrimSpace(p.where+" "+text.Printable(p.group)))
}

// kernelNames returns the names of the kernels that ran in either row, in order.
func (p *pair) kernelNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.old.kernels)), maps.Keys(p.new.kernels))
	slices.Sort(names)
	return slices.Compact(names)
}
