package logfile

import (
	"time"

	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/profile"
)

// keptRecords is how many of the latest spans Load keeps, and how many kernels.
const keptRecords = 100_000

type restorer = restore.Recorder[profile.Record, profile.KernelStats, profile.Losses]

// Load reads logs, and folders of them, into a Recorder. An error in a file begins with its name and line.
func Load(paths []string, progress Progress) (*profile.Recorder, error) {
	to := restore.New(keptRecords).(restorer)
	l := newLoader(to)
	r, err := read(paths, progress, l)
	l.close()
	if err != nil {
		return nil, err
	}
	lacks := r.lacks()
	return to.Finish(restore.Summary[profile.Losses]{Runs: r.describeRuns(), Losses: lacks.Losses, Notes: lacks.Notes}).(*profile.Recorder), nil
}

// A loader is the visitor that fills a Recorder. That takes about as long as parsing, so it has a goroutine of its own.
type loader struct {
	next        *parcel
	full, empty chan *parcel
}

// A parcel is what a loader hands to its goroutine at once.
type parcel struct {
	records []parcelRecord
	sums    []profile.KernelStats
	bytes   int // of their lines
}

type parcelRecord struct {
	profile.Record
	inFlightAt time.Time // zero if it has its result
}

func newLoader(to restorer) *loader {
	const parcels = 16 // which cover the pauses in which a Recorder sorts out its notable records
	l := &loader{new(parcel), make(chan *parcel, parcels), make(chan *parcel, parcels)}
	for range parcels - 1 {
		l.empty <- new(parcel)
	}
	go func() {
		defer close(l.empty)
		for p := range l.full {
			p.unpack(to)
			l.empty <- p
		}
	}()
	return l
}

func (p *parcel) unpack(to restorer) {
	for i := range p.records {
		switch rec := &p.records[i]; {
		case !rec.inFlightAt.IsZero():
			to.AddInFlight(&rec.Record, rec.inFlightAt)
		case rec.Kind == profile.KindSpan:
			to.AddSpan(&rec.Record)
		default:
			to.AddKernel(&rec.Record)
		}
	}
	for i := range p.sums {
		to.AddKernelSums(&p.sums[i])
	}
	clear(p.records)
	*p = parcel{records: p.records[:0], sums: p.sums[:0]}
}

func (l *loader) record(r *run, rec *profile.Record) { l.inFlight(r, rec, time.Time{}) }
func (*loader) endRun(*run)                          {}
func (*loader) err() error                           { return nil }

func (l *loader) inFlight(r *run, rec *profile.Record, asOf time.Time) {
	l.next.records = append(l.next.records, parcelRecord{*rec, asOf})
	l.added(r.lineBytes)
}

func (l *loader) sums(r *run, s *Sums) {
	l.next.sums = append(l.next.sums, s.Kernels...)
	l.added(r.lineBytes)
}

func (l *loader) added(bytes int) {
	const parcelBytes = 512 << 10
	if l.next.bytes += bytes; l.next.bytes >= parcelBytes {
		l.full <- l.next
		l.next = <-l.empty
	}
}

// close returns once the Recorder has been given everything.
func (l *loader) close() {
	l.full <- l.next
	close(l.full)
	for range l.empty { //nolint:revive // it is closed after the last parcel
	}
}
