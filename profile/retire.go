package profile

import (
	"slices"

	"github.com/cuevent/cuevent/internal/core"
)

// Publish implements core.Span.
func (*spanState) Publish(spans []core.Span) {
	all := make([]*spanState, 0, core.SpanBatch)
	for _, sp := range spans {
		all = append(all, sp.(*spanState))
	}
	retire(true, all...)
}

// retire takes spans that have their results out of flight, and overwrites the slice. It does not block.
//
// Most steps here and in release use memory that Start and End use too. Taking each step for all of the
// spans moves that memory between processors once, where a span at a time would move it for each.
func retire(toSinks bool, spans ...*spanState) {
	for _, sp := range spans {
		if sp.context != nil {
			sp.context.BeginLeaving()
		}
	}
	// Flush looks at the spans in flight and then at the queues, so this order lets it miss none.
	if toSinks {
		for _, sp := range spans {
			sp.sendResult()
		}
	}
	for _, sp := range spans {
		sp.p.remove(sp)
	}
	release(slices.DeleteFunc(spans, func(sp *spanState) bool { return !sp.life.Close() })...)
}

func (sp *spanState) sendResult() {
	if sp.task != nil {
		_, rec := sp.outcome()
		sp.task.log(rec)
	}
	values, links := sp.values.peek()
	sp.p.send(sp, attrBytes(values.attrs, maxAttrBytes)+8*len(links))
}

// release follows retire, once no call on the spans is in flight.
func release(spans ...*spanState) {
	for _, sp := range spans {
		sp.device.Unlist()
	}
	for _, sp := range spans {
		sp.device.Release()
	}
	for _, sp := range spans {
		if sp.context != nil {
			sp.context.RemoveLeavingUser()
		}
	}
}
