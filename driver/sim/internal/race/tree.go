package race

import (
	"cmp"
	"math/rand/v2"
)

// A tree is a set of parts of one line that share no bytes. It is a treap in the order of their bytes. Each node
// sums up those below it, so that a search skips any number of parts that are too old or too new in one step.
type tree struct{ root *part }

type node struct {
	left, right *part
	priority    uint64

	// These are of this part and those below it.
	extent         Range
	oldest, newest uint64 // the least and the greatest number of their work
}

// setChildren also brings p's sums up to date, and returns p.
func (p *part) setChildren(left, right *part) *part {
	p.left, p.right = left, right
	p.extent, p.oldest, p.newest = p.Range, p.work.number, p.work.number
	if left != nil {
		p.extent.From, p.oldest, p.newest = left.extent.From, min(p.oldest, left.oldest), max(p.newest, left.newest)
	}
	if right != nil {
		p.extent.To, p.oldest, p.newest = right.extent.To, min(p.oldest, right.oldest), max(p.newest, right.newest)
	}
	return p
}

// split returns the parts under root that come before p, and those that come after it.
func split(root, p *part) (before, after *part) {
	switch {
	case root == nil:
		return nil, nil
	case root == p:
		return p.left, p.right
	case root.From < p.From:
		before, after = split(root.right, p)
		return root.setChildren(root.left, before), after
	}
	before, after = split(root.left, p)
	return before, root.setChildren(after, root.right)
}

func concat(before, after *part) *part {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.priority > after.priority:
		return before.setChildren(before.left, concat(before.right, after))
	}
	return after.setChildren(concat(before, after.left), after.right)
}

func (t *tree) insert(p *part) {
	p.priority = rand.Uint64()
	before, after := split(t.root, p)
	t.root = concat(concat(before, p.setChildren(nil, nil)), after)
}

func (t *tree) remove(p *part) { t.root = concat(split(t.root, p)) }

// repeat moves the part under p that has exactly the bytes of u to w, and reports whether there is one. That is what
// a loop does with most of its uses, and it costs far less than to remove one part and insert another.
func (p *part) repeat(w *Work, u *Use) bool {
	switch {
	case p == nil:
		return false
	case p.Range == u.Range:
		p.moveTo(w, *u)
	case u.From < p.From:
		if !p.left.repeat(w, u) {
			return false
		}
	case !p.right.repeat(w, u):
		return false
	}
	p.setChildren(p.left, p.right)
	return true
}

// firstUpTo returns the first part that has a byte in r and whose work has at most that number, or nil.
func (t *tree) firstUpTo(number uint64, r Range) *part { return t.root.first(r, 0, number) }

// firstAfter is firstUpTo for work with a greater number.
func (t *tree) firstAfter(number uint64, r Range) *part { return t.root.first(r, number+1, ^uint64(0)) }

func (p *part) first(r Range, oldest, newest uint64) *part {
	for ; p != nil && p.extent.overlaps(r) && p.newest >= oldest && p.oldest <= newest; p = p.right {
		if found := p.left.first(r, oldest, newest); found != nil {
			return found
		}
		if n := p.work.number; p.overlaps(r) && oldest <= n && n <= newest {
			return p
		}
	}
	return nil
}
