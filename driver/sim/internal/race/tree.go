package race

import (
	"cmp"
	"math/rand/v2"
)

// A tree is a set of parts that can find those which overlap a range: a treap in the order of their
// first bytes, whose nodes also know the last byte below them.
type tree struct {
	root  *part
	added uint64
}

type node struct {
	left, right      *part
	serial, priority uint64
	end              uintptr // the greatest To of this part and those below it
}

func (p *part) before(q *part) bool {
	return cmp.Or(cmp.Compare(p.From, q.From), cmp.Compare(p.serial, q.serial)) < 0
}

// setChildren also brings p.end up to date, and returns p.
func (p *part) setChildren(left, right *part) *part {
	p.left, p.right, p.end = left, right, p.To
	if left != nil {
		p.end = max(p.end, left.end)
	}
	if right != nil {
		p.end = max(p.end, right.end)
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
	case root.before(p):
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
	t.added++
	p.serial, p.priority = t.added, rand.Uint64()
	before, after := split(t.root, p)
	t.root = concat(concat(before, p.setChildren(nil, nil)), after)
}

func (t *tree) remove(p *part) { t.root = concat(split(t.root, p)) }

// overlapping appends the parts that have a byte in the range, in order.
func (t *tree) overlapping(from, to uintptr, found []*part) []*part {
	return t.root.overlapping(from, to, found)
}

func (p *part) overlapping(from, to uintptr, found []*part) []*part {
	for ; p != nil && p.end > from; p = p.right {
		found = p.left.overlapping(from, to, found)
		if p.From >= to {
			break
		}
		if p.To > from {
			found = append(found, p)
		}
	}
	return found
}
