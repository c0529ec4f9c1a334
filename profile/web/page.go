package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

const pageName = "timeline.html"

// WriteHTML writes the page that [Handler] serves, as one file that holds its
// own script, style and downloads. Unlike r's methods, it refuses a nil r.
func WriteHTML(w io.Writer, r *profile.Recorder) error {
	return text.Write(w, "web: write page", func(w io.Writer) error {
		if r == nil {
			return errors.New("nil recorder")
		}
		return writePage(w, takeSnapshot(r))
	})
}

func writePage(w io.Writer, s *snapshot) (err error) {
	p := blankPage()
	p.FromLog, p.Runs, p.SeveralGPUs = s.FromLog, s.Runs, hasSeveralGPUs(s)
	p.Tables, p.Kernels = spanTables(s), kernelGroups(s)
	p.Timeline, err = pack(writeTimeline, s)
	if err != nil {
		return err
	}
	p.Files = map[string]string{}
	for name, f := range downloads {
		p.Files[name], err = pack(f.write, s)
		if err != nil {
			return err
		}
	}
	return p.layout.Execute(w, p)
}

// A page has what layout.html is filled in with.
type page struct {
	layout *template.Template
	Name   string
	Script template.JS
	Style  template.CSS
	Policy string // lets nothing but Script and Style run or load

	FromLog, SeveralGPUs bool

	Runs     []string
	Tables   []spanTable
	Kernels  []kernelGroup
	Timeline string            // packed JSON for Script
	Files    map[string]string // packed downloads
}

//go:embed page
var assets embed.FS

// blankPage returns the parts that are the same in every page.
var blankPage = sync.OnceValue(func() page {
	script := asset(
		"format.js", "dom.js", "trace.js", "timeline.js", "family.js", "busy.js", "sizes.js", "usual.js", "outliers.js", "search.js", // the records
		"lanes.js", "view.js", "palette.js", "pen.js", "backdrop.js", "slivers.js", "paint.js", // the picture
		"describe.js", "details.js", "suspects.js", "findings.js", // the words
		"address.js", "explorer.js", "controls.js", "filter.js", "main.js") // the reader's steps
	style := asset("style.css")
	funcs := template.FuncMap{"name": text.Name, "printable": text.Printable, "statistic": text.Statistic}
	return page{
		layout: template.Must(template.New(pageName).Funcs(funcs).Parse(asset("layout.html", "tables.html"))),
		Name:   pageName,
		Script: template.JS(script),
		Style:  template.CSS(style),
		Policy: fmt.Sprintf("default-src 'none'; img-src data:; script-src %s; style-src %s", hashSource(script), hashSource(style)),
	}
})

// asset joins files of the page folder. A browser drops the carriage returns of
// a Windows checkout before it checks a hash, so they are dropped here too.
func asset(names ...string) string {
	var all []byte
	for _, name := range names {
		content, _ := assets.ReadFile("page/" + name) // embedded
		all = append(all, content...)
	}
	return strings.ReplaceAll(string(all), "\r", "")
}

// hashSource returns the term of a Content-Security-Policy that allows an inline script or style with exactly this
// content.
func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
