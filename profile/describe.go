package profile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/internal/text"
)

// mostDescribed is how many spans a line of the log, or the table's list of those in flight, has room for.
const mostDescribed = 64

// describe says on one line which span rec is, and where it was queued if that was kept.
func describe(rec *Record) string {
	if rec.Kind != KindSpan { // its attributes would fill the line
		return fmt.Sprintf("the %v %s in %s on GPU %d%s, %s",
			rec.Kind, text.Name(rec.Name), describeOwner(rec.ParentName), rec.Device, ofProcess(rec.Process), text.Name(rec.Stream))
	}
	var b strings.Builder
	b.WriteString(text.Name(rec.Name))
	if fields := text.Fields(rec.Attrs); len(fields) > 0 {
		pairs := make([]string, len(fields))
		for i, f := range fields {
			pairs[i] = fmt.Sprintf("%s=%v", f.Key, f.Value)
		}
		fmt.Fprintf(&b, " {%s}", strings.Join(pairs, " "))
	}
	if rec.Device < 0 {
		b.WriteString(" on the host" + ofProcess(rec.Process))
	} else {
		fmt.Fprintf(&b, " on GPU %d%s, %s", rec.Device, ofProcess(rec.Process), text.Name(rec.Stream))
	}
	if where := rec.where(); where != "" {
		b.WriteString(", from " + where)
	}
	return b.String()
}

// where returns the place in the code that started rec, in printable form, or "" if that is not known.
func (rec *Record) where() string {
	return text.Printable(cmp.Or(rec.From, stack.Trace(rec.Stack).Where()))
}

// ofProcess takes a record's Process, and returns the words that follow the name of its GPU or its host.
func ofProcess(name string) string {
	if name == "" {
		return ""
	}
	return " of " + text.Printable(name)
}

// describeOwner takes a kernel's ParentName.
func describeOwner(name string) string { return cmp.Or(text.Printable(name), "no span") }

// describeAll joins the descriptions of some records for the log.
func describeAll(records []Record) string {
	return listed(len(records), func(i int) string { return describe(&records[i]) })
}

// listed joins the first mostDescribed of n items for the log, and says how many more there are.
func listed(n int, item func(int) string) string {
	var all []string
	for i := range min(n, mostDescribed) {
		all = append(all, item(i))
	}
	if more := n - len(all); more > 0 {
		all = append(all, "and "+strconv.Itoa(more)+" more")
	}
	return strings.Join(all, "; ")
}

// byUrgency orders spans in flight for a list that may be cut short: first what a device is running, and
// then the heads of streams that are held up. The rest are probably waiting for those.
func byUrgency(a, b Record) int {
	rank := func(rec *Record) int {
		switch {
		case rec.Device >= 0 && rec.State == StateRunning, rec.Kind != KindSpan:
			return 0
		case rec.State == StateQueued && rec.Duration > 0:
			return 1
		}
		return 2
	}
	return cmp.Or(rank(&a)-rank(&b), byAge(a, b))
}
