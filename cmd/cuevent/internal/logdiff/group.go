package logdiff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// The limits of a grouper.
const (
	maxGroups = 4096
	// A span is held back until so many more have come, or until those have so many sums of kernels. A parent is remembered for as many
	// spans after that.
	maxHeld, maxHeldSums = 1 << 16, 1 << 18
	maxAncestors         = 64
	maxValue             = 128 // bytes
)

// A grouper gives each span its group: the values that it has for some keys. A span that lacks a key takes the value of its nearest ancestor
// that has it. A parent's record can come before or after its children's, so spans pass through a queue, and keep their order.
type grouper struct {
	keys    []string
	deliver func(*sample)

	held     []heldSpan // oldest first
	heldSums int
	// The latest spans, by ID. When there are enough in recent, it takes the place of earlier.
	recent, earlier map[uint64]relative

	groups map[string]bool
	found  []bool   // for each key, whether a delivered span had it
	seen   examples // of the keys of all spans
}

type heldSpan struct {
	sample
	relative
	wanted bool
}

// A relative is what a span passes on to its children.
type relative struct {
	parent uint64
	values []string // for each key, as "key=value" or ""; nil if it has none of them
}

func newGrouper(keys []string, deliver func(*sample)) *grouper {
	return &grouper{keys: keys, deliver: deliver, recent: map[uint64]relative{}, groups: map[string]bool{}, found: make([]bool, len(keys))}
}

// add takes a span. Unless it is wanted, it only lends its values to others.
func (g *grouper) add(span *profile.Record, s *sample, wanted bool) error {
	r := relative{parent: span.Parent}
	for _, field := range text.Fields(span.Attrs) {
		g.seen.add(field.Key)
		if i := slices.Index(g.keys, field.Key); i >= 0 {
			if r.values == nil {
				r.values = make([]string, len(g.keys))
			}
			r.values[i] = field.Key + "=" + text.Shorten(fmt.Sprint(field.Value), maxValue)
		}
	}
	if len(g.recent) == 2*maxHeld {
		g.recent, g.earlier = map[uint64]relative{}, g.recent
	}
	g.recent[span.ID] = r

	var h heldSpan // an unwanted one keeps a place in the queue, so that none waits until its parent has been forgotten
	if wanted {
		h = heldSpan{*s, r, true}
		h.kernels = slices.Clone(s.kernels)
	}
	g.held, g.heldSums = append(g.held, h), g.heldSums+len(h.kernels)
	for len(g.held) > maxHeld || g.heldSums > maxHeldSums {
		if err := g.deliverOldest(); err != nil {
			return err
		}
	}
	return nil
}

// flush delivers the spans that are left. None may be added afterwards.
func (g *grouper) flush() error {
	for len(g.held) > 0 {
		if err := g.deliverOldest(); err != nil {
			return err
		}
	}
	g.held, g.recent, g.earlier = nil, nil, nil
	return nil
}

func (g *grouper) deliverOldest() error {
	h := &g.held[0]
	g.held, g.heldSums = g.held[1:], g.heldSums-len(h.kernels)
	if !h.wanted {
		return nil
	}
	var values []string
	for i := range g.keys {
		if value := g.valueOf(h.relative, i); value != "" {
			values, g.found[i] = append(values, value), true
		}
	}
	h.group = strings.Join(values, " ")
	if g.groups[h.group] = true; len(g.groups) > maxGroups {
		return fmt.Errorf("-by %s makes more than %d groups, such as %s; choose a key that many spans have the same value for, such as a batch's size",
			strings.Join(g.keys, " -by "), maxGroups, h.group)
	}
	g.deliver(&h.sample)
	h.kernels = nil
	return nil
}

// valueOf returns the value of key i in r or its nearest ancestor, or "".
func (g *grouper) valueOf(r relative, i int) string {
	for range maxAncestors {
		if r.values != nil && r.values[i] != "" {
			return r.values[i]
		}
		if r.parent == 0 {
			break
		}
		parent, known := g.recent[r.parent]
		if !known {
			parent = g.earlier[r.parent]
		}
		r = parent
	}
	return ""
}

// checkKeys returns an error if no span that was delivered had one of the keys.
func (g *grouper) checkKeys() error {
	i := slices.Index(g.found, false)
	switch {
	case i < 0:
		return nil
	case len(g.seen.names) == 0:
		return fmt.Errorf("no span has the attribute %q, or any other", g.keys[i])
	case slices.Contains(g.seen.names, g.keys[i]):
		return fmt.Errorf("the attribute %q is on none of the chosen spans, or on those above them", g.keys[i])
	}
	return fmt.Errorf("no span has the attribute %q; there are %s", g.keys[i], &g.seen)
}
