package outputs

import (
	"encoding/json"
	"io"
	"math"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

const windowWidth, windowHeight = 1280, 720

// A browser is worked through drive.js, which has the commands.
type browser struct {
	t        *testing.T // of the case that is running
	commands *json.Encoder
	answers  *json.Decoder
}

type pageCase struct {
	name string
	run  func(*testing.T, *browser)
}

// inEachBrowser runs the cases in Chromium and in Firefox. If CUEVENT_SCREENSHOTS names a folder,
// a picture of how each ended is left there.
func inEachBrowser(t *testing.T, cases []pageCase, options ...string) {
	inBrowsers(t, map[string][]pageCase{"chromium": cases, "firefox": cases}, options...)
}

// inBrowsers is inEachBrowser with cases of its own for each.
func inBrowsers(t *testing.T, cases map[string][]pageCase, options ...string) {
	for _, each := range [][2]string{{"chromium", "chromium"}, {"firefox", "firefox-esr"}} {
		name, program := each[0], each[1]
		t.Run(name, func(t *testing.T) {
			needNode(t)
			if os.Getenv(strings.ToUpper(name)) == "" {
				testtool.Need(t, program)
			}
			b := startBrowser(t, append([]string{"drive.js", name}, options...))
			for _, c := range cases[name] {
				t.Run(c.name, func(t *testing.T) {
					b.t = t
					b.do("resize", windowWidth, windowHeight)
					b.do("move", 0, 0)
					c.run(t, b)
					if folder := os.Getenv("CUEVENT_SCREENSHOTS"); folder != "" {
						b.do("screenshot", filepath.Join(folder, strings.ReplaceAll(t.Name(), "/", "-")+".png"))
					}
				})
			}
		})
	}
}

func startBrowser(t *testing.T, args []string) *browser {
	cmd := exec.Command("node", args...)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, in.Close())
		assert.NoError(t, cmd.Wait())
	})
	return &browser{commands: json.NewEncoder(in), answers: json.NewDecoder(out)}
}

// ask returns the result of a command. An error in the page, or a request for another file, ends the case.
func ask[T any](b *browser, command ...any) T {
	b.t.Helper()
	var answer struct {
		Result   T
		Problems []string
	}
	require.NoError(b.t, b.commands.Encode(command))
	require.NoError(b.t, b.answers.Decode(&answer))
	require.Empty(b.t, answer.Problems, "%v", command)
	return answer.Result
}

func (b *browser) do(command ...any) {
	b.t.Helper()
	ask[any](b, command...)
}

func savedPage(t *testing.T, r *profile.Recorder) string {
	t.Helper()
	return saved(t, "timeline.html", func(w io.Writer) error { return web.WriteHTML(w, r) })
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// show opens r's page as a file, and returns its address.
func (b *browser) show(r *profile.Recorder) string {
	address := fileURL(savedPage(b.t, r))
	b.do("open", address)
	return address
}

// serve opens r's page over plain HTTP, under the name that browser.js gives the loopback address.
func (b *browser) serve(r *profile.Recorder) {
	server := httptest.NewServer(web.Handler(r))
	b.t.Cleanup(server.Close)
	b.do("open", strings.Replace(server.URL, "127.0.0.1", "server.test", 1)+"/")
}

// texts returns those of the elements that match and are not hidden.
func (b *browser) texts(selector string) []string { return ask[[]string](b, "texts", selector) }

func (b *browser) text(selector string) string { return strings.Join(b.texts(selector), "|") }

func (b *browser) details() string {
	return b.text("#details :is(h2 strong, .cause:not(li *), dt, dd)")
}

// search returns the heading of what a query finds, without the words on its order.
func (b *browser) search(query string) string {
	b.t.Helper()
	b.do("edit", "#q="+url.QueryEscape(query))
	return strings.TrimSuffix(b.text("#slowest h2"), ", longest first")
}

// assertInSight checks that the elements are within the box that holds them, without scrolling it.
func (b *browser) assertInSight(holder, selector string) {
	b.t.Helper()
	outer := b.boxes(holder)[0]
	for _, box := range b.boxes(holder + " " + selector) {
		assert.True(b.t, box.Height > 0 && box.Top >= outer.Top && box.Bottom <= outer.Bottom+1 && box.Right <= outer.Right+1, "%s is at %+v in %+v", selector, box, outer)
	}
}

func (b *browser) columns(selector, variable string) int {
	return ask[int](b, "columns", selector, variable)
}

// rangeShown is in microseconds.
func (b *browser) rangeShown() (ends []float64) {
	for end := range strings.SplitSeq(b.text("#range"), " to ") {
		d, err := time.ParseDuration(end)
		require.NoError(b.t, err)
		ends = append(ends, float64(d)/float64(µs))
	}
	return ends
}

type box struct{ Left, Right, Top, Bottom, Width, Height float64 }

func (b *browser) boxes(selector string) []box {
	b.t.Helper()
	boxes := ask[[]box](b, "boxes", selector)
	require.NotEmpty(b.t, boxes, selector)
	return boxes
}

// assertInView checks that nothing has to be scrolled to see the elements.
func (b *browser) assertInView(selector string) {
	b.t.Helper()
	bottom := min(b.boxes("#scroller")[0].Bottom, windowHeight)
	for _, box := range b.boxes(selector) {
		assert.True(b.t, box.Height > 0 && box.Top >= 0 && box.Bottom <= bottom, "%s is at %+v", selector, box)
	}
}

// point returns a place in a lane of a row, at a share of the way across the range on show.
func (b *browser) point(row string, lane int, share float64) (x, y float64) {
	const laneHeight, rightMargin = 24, 14
	label, canvas := b.boxes("#rows [title=" + strconv.Quote(row) + "]")[0], b.boxes("canvas")[0]
	return math.Round(label.Right + share*(canvas.Right-rightMargin-label.Right)), math.Round(label.Top + label.Height/2 + float64(lane)*laneHeight)
}
