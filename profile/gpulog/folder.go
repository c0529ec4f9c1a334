package gpulog

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
)

// nameTime is how a file's name gives the start of its run.
const nameTime = "20060102T150405.000000Z"

var namePattern = regexp.MustCompile(`^(` + logfile.NamePrefix + `(\d{8}T\d{6}\.\d{6}Z)-[0-9a-f]{16})-\d{6,}` + regexp.QuoteMeta(logfile.Extension) + `$`)

// fileName returns a name that sorts by the start of the run and then by the file's number.
func fileName(started time.Time, run string, number int) string {
	return fmt.Sprintf("%s%s-%s-%06d%s", logfile.NamePrefix, started.UTC().Format(nameTime), run, number, logfile.Extension)
}

// A logFile is one that a sink has written: it has such a name, and begins as a header does.
type logFile struct {
	name, run         string
	started, modified time.Time
	size              int64
	inUse             bool // a living process is writing it
	endsRun           bool // its sink was closed
}

// A folder is kept within its limit by each process that writes there, with no other agreement between them than the lock that each has on its present file.
type folder struct {
	dir      string
	maxBytes int64
	known    map[string]logFile // by name, those that will not change
}

// makeRoom deletes enough for every file in use to grow to its limit. It returns that of the caller's, which is new and must have room for least.
func (f *folder) makeRoom(least int64) (limit int64, err error) {
	files, err := f.list()
	if err != nil {
		return 0, err
	}
	p := newPlan(files, f.maxBytes, least, time.Now())
	p.carryOut(func(name string) (removed bool) {
		if file, isLog := f.inspect(name); isLog && !file.inUse { // it is asked again, since it may have been replaced
			_ = os.Remove(filepath.Join(f.dir, name))
		}
		_, err := os.Lstat(filepath.Join(f.dir, name)) // another process may have removed it
		return err != nil
	})
	return p.limit, nil
}

// list returns the logs in order of their names.
func (f *folder) list() (files []logFile, err error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return nil, err
	}
	known := map[string]logFile{}
	for _, entry := range entries {
		file, isLog := f.known[entry.Name()]
		if !isLog && entry.Type().IsRegular() {
			file, isLog = f.inspect(entry.Name())
		}
		if isLog {
			files = append(files, file)
		}
		if isLog && !file.inUse && file.size > 0 { // an empty one may be about to be locked
			known[file.name] = file
		}
	}
	f.known = known
	return files, nil
}

func (f *folder) inspect(name string) (_ logFile, isLog bool) {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return logFile{}, false
	}
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return logFile{}, false
	}
	defer file.Close()
	inUse, isSure := isInUse(file)
	info, err := file.Stat()
	if err != nil {
		return logFile{}, false
	}
	if !isSure { // as on a file system that has no locks
		inUse = time.Since(info.ModTime()) < time.Minute
	}
	const enough = 512
	start, end := make([]byte, min(info.Size(), enough)), make([]byte, min(info.Size(), enough))
	if _, err := file.ReadAt(start, 0); err != nil || !logfile.BeginsLog(start) {
		return logFile{}, false
	}
	_, _ = file.ReadAt(end, info.Size()-int64(len(end)))
	started, err := time.Parse(nameTime, match[2])
	return logFile{name, match[1], started, info.ModTime(), info.Size(), inUse, logfile.EndsRun(end)}, err == nil
}
