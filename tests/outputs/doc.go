// Package outputs checks the trace and the web page with programs that cuevent
// did not write: Chrome's trace engine, speedscope, Chromium and Firefox.
//
// The tests need node, chromium and firefox-esr on PATH, and "npm ci" in this folder.
// Each script here reports what a program saw, and the Go tests judge it.
package outputs
