// Package web shows a [profile.Recorder] in a browser: a timeline of its
// records, its statistics, what was left out, and the files for other tools.
//
// Mount a [Handler] where you like. The package registers nothing and listens
// nowhere by itself.
//
//	mux.Handle("/debug/gpu/", web.Handler(rec))
//
// [WriteHTML] writes the same page to a file. It needs no server and loads
// nothing from anywhere. Served or saved, a page is a snapshot, and its download
// buttons give the files of that snapshot.
//
// The page shows the names, attributes and errors of spans, and its profile
// holds the paths of source files. The handler has no access control, so keep it
// where you would keep net/http/pprof.
//
// # The timeline
//
// Each stream is a row, with nested spans below those that hold them and failed
// spans marked with a red cross. A thin line leads from the moment when a span
// was queued to where it ran. Point at a span for its details. Scroll, or press
// + and -, to zoom; drag, or press the arrow keys, to pan; double-click, or
// press 0, to see everything. A fragment such as #1500-2500 in the address
// chooses the range to show, in microseconds.
package web
