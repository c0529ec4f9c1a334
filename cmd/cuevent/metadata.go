package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/pkg/xattr"
)

type owner struct{ user, group int }

// metadata is what a file has besides its bytes, and what a new file in its place does not get by itself.
type metadata struct {
	info       fs.FileInfo
	owner      owner
	links      int
	attributes map[string][]byte // the extended ones, which hold capabilities, ACLs and labels too
}

const (
	capabilities = "security.capability"
	accessList   = "system.posix_acl_access"
)

// signatures are the attributes that vouch for a file's bytes, so they are wrong for any other bytes.
var signatures = []string{"security.evm", "security.ima"}

func readMetadata(f *os.File) (m metadata, err error) {
	if m.info, err = f.Stat(); err != nil {
		return m, err
	}
	m.owner, m.links = ownerAndLinks(m.info)
	names, err := xattr.FList(f)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return m, err
	}
	m.attributes = map[string][]byte{}
	for _, name := range names {
		if m.attributes[name], err = xattr.FGet(f, name); err != nil {
			return m, err
		}
	}
	return m, nil
}

// extras names the setuid and setgid bits and the extended attributes that the file has.
func (m metadata) extras() (names []string) {
	if m.info.Mode()&fs.ModeSetuid != 0 {
		names = append(names, "the setuid bit")
	}
	if m.info.Mode()&fs.ModeSetgid != 0 {
		names = append(names, "the setgid bit")
	}
	for _, name := range slices.Sorted(maps.Keys(m.attributes)) {
		names = append(names, describeAttribute(name))
	}
	return names
}

func describeAttribute(name string) string {
	switch name {
	case capabilities:
		return "the file capabilities"
	case accessList:
		return "the ACL"
	}
	return "the attribute " + name
}

// extrasMissingFrom names the extras that m has and other lacks.
func (m metadata) extrasMissingFrom(other metadata) []string {
	kept := other.extras()
	return slices.DeleteFunc(m.extras(), func(name string) bool { return slices.Contains(kept, name) })
}

// giveOwner gives f this group and owner, as far as this user may.
func (m metadata) giveOwner(f *os.File) {
	_ = f.Chown(-1, m.owner.group)
	_ = f.Chown(m.owner.user, -1)
}

// giveAll gives f the owner, as far as this user may, and then the mode and every attribute but a signature, or it
// fails. Call it after the last write, which would clear capabilities and the setuid bit, as a new owner does.
func (m metadata) giveAll(f *os.File) error {
	m.giveOwner(f)
	fresh, err := readMetadata(f)
	if err != nil {
		return err
	}
	mode := m.info.Mode()
	if mode&fs.ModeSetuid != 0 && fresh.owner.user != m.owner.user || mode&fs.ModeSetgid != 0 && fresh.owner.group != m.owner.group {
		return errors.New("this user cannot keep its owner and group, which its setuid or setgid bit needs")
	}
	if fresh.attributes[accessList] != nil { // the folder's default, which the old file need not have
		if err := xattr.FRemove(f, accessList); err != nil {
			return err
		}
	}
	// In this order the ACL follows the user's own attributes, which need the write permission that it may take away.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.attributes))) {
		if slices.Contains(signatures, name) {
			continue
		}
		// Some systems label each new file, and do not let the label be set even to the same value.
		if value, err := xattr.FGet(f, name); err == nil && slices.Equal(value, m.attributes[name]) {
			continue
		}
		if err := xattr.FSet(f, name, m.attributes[name]); err != nil {
			return fmt.Errorf("this user cannot keep %s: %w", describeAttribute(name), errors.Unwrap(err))
		}
	}
	return f.Chmod(mode)
}
