// Package web shows a [profile.Recorder] in a browser: a timeline of its
// records, its statistics, what was left out, and the files for other tools.
//
// Mount a [Handler] where you like. The package registers nothing and listens
// nowhere by itself.
//
//	mux.Handle("/debug/gpu/", web.Handler(rec))
//
// [WriteHTML] writes the same page to a file. It needs no server and loads
// nothing from anywhere. Served or saved, a page is a snapshot: its timeline, its
// tables and the files of its download buttons all show the recorder at one moment.
//
// The page shows the names, attributes and errors of spans, and its profile
// holds the paths of source files. The handler has no access control, so keep it
// where you would keep net/http/pprof.
//
// # The page
//
// It begins with the suspects of a fault, what is in flight, what has failed, how busy each GPU was, and the slowest
// spans of each name, with whether the device or the host was slow, if that is known. Each leads
// to its place on the timeline. A search, or a click on a name in the tables,
// lists other spans or kernels instead. The tables give the last five minutes below each total.
//
// On the timeline each stream is a row, with nested spans below those that hold
// them and its kernels below those. Host spans come last, in a row for each of the first 16 names and one for
// the rest. Each process of a log has its own rows. An orange band is a span's [profile.Record.HostDelay], and a grey
// one is such a time that may not be the host's. A triangle marks an unusually slow span, and a red outline or cross a failed one.
// Click a span for its details, which lead to its relatives and to the spans and kernels within it. The page lists its keys.
//
// The timeline opens on the recent records. Older spans that the recorder has kept as slow or failed lie before
// those, on a hatched ground, since little else is known of their time.
//
// The address holds what is on show, by clock time, so it can be sent to someone
// else, and the page says so if its records have since left. A plain fragment such as
// #1500-2500 chooses a range in microseconds from the first of the recent records.
package web
