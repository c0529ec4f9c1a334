package gpulog

import (
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/profile"
)

// Read returns a Recorder that has been given what some logs hold. A path is a file, a pipe, or a folder, which stands for the logs among its
// *.jsonl files. The Recorder has the statistics of every span and kernel, and keeps the last 100,000 records of each, and the notable ones.
// Its outputs show the spans that were in flight when each log ended, and say which processes it is of and what it lacks.
//
// The records of several processes are merged by time, and told apart by [profile.Record.Process]. The IDs and StreamIDs of the
// k'th to have started, from 0, are raised by k×10^13.
//
// A file may be cut short anywhere, joined to others in any order, given twice, saved with CRLF, or still being written. Any other
// damage, a newer version of the format or a line of over 1 MiB gives an error that begins with the file and the line.
func Read(paths ...string) (*profile.Recorder, error) { return logfile.Load(paths, nil) }
