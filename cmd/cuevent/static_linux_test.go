package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pkg/xattr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// These are attributes as the kernel stores them.
var (
	// bindsLowPorts is what "setcap cap_net_bind_service=ep" sets.
	bindsLowPorts = must(binary.Append(nil, binary.LittleEndian, []uint32{0x02000001, 1 << 10, 0, 0, 0}))
	// oneMoreReader is the ACL "u::r-x,u:4321:r-x,g::---,m::r-x,o::---".
	oneMoreReader = must(binary.Append(nil, binary.LittleEndian, []uint32{
		2, 5<<16 | 0x01, noID, 5<<16 | 0x02, 4321, 0x04, noID, 5<<16 | 0x10, noID, 0x20, noID}))
)

const noID = 1<<32 - 1

func setAttribute(t *testing.T, path, name string, value []byte) {
	t.Helper()
	err := xattr.Set(path, name, value)
	if errors.Is(err, errors.ErrUnsupported) {
		testtool.Missing(t, "needs a temporary folder that can hold %s", name)
	} else if errors.Is(err, syscall.EPERM) {
		t.Skipf("needs the right to set %s", name)
	}
	require.NoError(t, err)
}

// becomeAnotherUser runs the rest of a test as user 1234, who may write in the working directory.
func becomeAnotherUser(t *testing.T) {
	if err := os.Chown(".", 1234, -1); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	require.NoError(t, syscall.Seteuid(1234))
	t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
}

func TestStaticKeepsAProgramsAttributes(t *testing.T) {
	for name, value := range map[string][]byte{"user.origin": []byte("build 7"), "user.empty": {}, accessList: oneMoreReader, capabilities: bindsLowPorts} {
		t.Run(name, func(t *testing.T) {
			_, want := inFolderWithApp(t)
			setAttribute(t, "app", name, value)
			mode := stat(t, "app").Mode()
			succeeds(t, "app")
			assert.True(t, bytes.Equal(want, read(t, "app")))
			assert.Equal(t, value, must(xattr.Get("app", name)))
			assert.Equal(t, mode, stat(t, "app").Mode())
		})
	}
}

func TestStaticGivesAProgramNoACLOfItsFolders(t *testing.T) {
	inFolderWithApp(t)
	setAttribute(t, ".", "system.posix_acl_default", oneMoreReader)
	succeeds(t, "app")
	assert.NotContains(t, must(xattr.List("app")), accessList)
}

func TestStaticSaysWhatACopyDoesNotHave(t *testing.T) {
	inFolderWithApp(t)
	require.NoError(t, os.Chmod("app", 0o700|fs.ModeSetuid))
	setAttribute(t, "app", "user.origin", []byte("build 7"))
	require.NoError(t, os.WriteFile("old", nil, 0o600))
	setAttribute(t, "old", accessList, oneMoreReader)

	assert.Equal(t, "old does not have the setuid bit or the attribute user.origin of app\n"+
		"old does not have the ACL of the file that it replaced\n", notes(t, "-o", "old", "app"))
	assert.Equal(t, fs.FileMode(0o700), stat(t, "old").Mode())
	assert.Regexp(t, "^the output does not have the setuid bit or .*user.origin of app\n$", notes(t, "-o", "-", "app"))
}

func TestStaticDropsTheSignatureOfTheOldBytesAndSaysSo(t *testing.T) {
	inFolderWithApp(t)
	setAttribute(t, "app", "security.ima", append([]byte{4, 4}, make([]byte, 32)...))
	assert.Equal(t, "app does not have the attribute security.ima of the file that it replaced\n", notes(t, "app"))
}

func TestStaticRefusesToLoseRightsThatThisUserCannotGive(t *testing.T) {
	for want, grant := range map[string]func(*testing.T){
		"cannot keep the file capabilities": func(t *testing.T) { setAttribute(t, "app", capabilities, bindsLowPorts) },
		"cannot keep its owner":             func(t *testing.T) { require.NoError(t, os.Chmod("app", 0o755|fs.ModeSetuid)) },
	} {
		t.Run(want, func(t *testing.T) {
			plain, _ := inFolderWithApp(t)
			require.NoError(t, os.Chmod("app", 0o755))
			grant(t)
			becomeAnotherUser(t)
			code, _, stderr := invoke("static", "app")
			assert.Equal(t, 1, code)
			assert.Contains(t, stderr, want)
			assert.True(t, bytes.Equal(plain, read(t, "app")))
			assert.Len(t, must(os.ReadDir(".")), 1)
		})
	}
}

func TestStaticSaysThatTheOwnerHasChanged(t *testing.T) {
	inFolderWithApp(t)
	require.NoError(t, os.Chmod("app", 0o755))
	becomeAnotherUser(t)
	assert.Regexp(t, `^app now belongs to 1234:\d+, since this user cannot give it to 0:\d+\n$`, notes(t, "app"))
}

func TestStaticKnowsStandardOutputByItsPathAndSparesATerminal(t *testing.T) {
	_, want := inFolderWithApp(t)
	redirected := must(os.Create("redirected"))
	defer redirected.Close()
	assert.Equal(t, 0, run([]string{"static", "-o", fmt.Sprint("/dev/fd/", redirected.Fd()), "app"}, redirected, t.Output()))
	assert.True(t, bytes.Equal(want, read(t, "redirected")))
	assert.True(t, os.SameFile(must(redirected.Stat()), stat(t, "redirected")))

	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		testtool.Missing(t, "needs a pseudo-terminal: %v", err)
	}
	defer terminal.Close()
	var stderr strings.Builder
	assert.Equal(t, 1, run([]string{"static", "-o", "-", "app"}, terminal, &stderr))
	assert.Contains(t, stderr.String(), "standard output is a terminal")
}
