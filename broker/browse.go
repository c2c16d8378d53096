package broker

import (
	"context"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
)

// A page with a filter ends once it has looked at this many messages, or for this long.
const (
	browseSpan = 10_000
	browseTime = time.Second
)

// Browse lists a topic's messages, or those that a filter matches. A cursor takes the place of from.
func (b *Broker) Browse(ctx context.Context, topic string, from queue.Position, by *filter.Filter, page Page) (*Delivery, error) {
	cursor, err := page.number()
	if err != nil {
		return nil, err
	}
	if cursor != 0 {
		from = queue.Position{Offset: cursor}
	}
	return retryIfRemoved(func() (*Delivery, error) {
		log, err := b.log(topic)
		if err != nil {
			return nil, err
		}
		found, err := b.findPage(ctx, &log, from, by, page.Limit)
		if err != nil {
			return nil, err
		}
		delivery, err := b.loadMessages(ctx, entriesUpTo(answerBytes, found.matches))
		if err != nil {
			return nil, err
		}
		if loaded := len(delivery.Messages); loaded < len(found.matches) {
			found.endAt(found.matches[loaded].Offset)
		}
		if delivery.Unjudged = found.unjudged; found.next < log.Next {
			delivery.Next = found.next
		}
		return delivery, nil
	})
}

func (b *Broker) findPage(ctx context.Context, log *queue.Log, from queue.Position, by *filter.Filter, limit int) (found findings, err error) {
	if found.next, err = log.Locate(b.store, from); err != nil {
		return found, err
	}
	end, deadline := min(log.Next, found.next+browseSpan), time.Now().Add(browseTime)
	for found.next < end && len(found.matches) < limit && len(found.unjudged) < limit && (by == nil || time.Now().Before(deadline)) {
		count := tailPage
		if by == nil {
			count = limit - len(found.matches)
		}
		entries, err := log.Read(b.store, found.next, count)
		if err != nil {
			return found, err
		}
		more := findings{matches: entries, next: found.next + int64(len(entries))}
		if by != nil {
			if more, err = b.sift(ctx, by, entries, more.next, limit-len(found.unjudged)); err != nil {
				return found, err
			}
		}
		found = findings{append(found.matches, more.matches...), append(found.unjudged, more.unjudged...), more.next}
	}
	if len(found.matches) > limit {
		found.endAt(found.matches[limit].Offset)
	}
	return found, nil
}

// findings are what a filter made of a stretch of a log, which ends before next.
type findings struct {
	matches  []queue.Entry
	unjudged []api.Unjudged
	next     int64
}

func (f *findings) endAt(next int64) {
	f.next = next
	f.matches = slices.DeleteFunc(f.matches, func(e queue.Entry) bool { return e.Offset >= next })
	f.unjudged = slices.DeleteFunc(f.unjudged, func(u api.Unjudged) bool { return u.Offset >= next })
}

// sift judges entries that lie before end, for one turn or until it has met mostUnjudged.
func (b *Broker) sift(ctx context.Context, by *filter.Filter, entries []queue.Entry, end int64, mostUnjudged int) (findings, error) {
	verdicts, err := b.judge(ctx, by, entries)
	found := findings{next: end}
	for i, entry := range entries {
		switch {
		case i == len(verdicts) || len(found.unjudged) == mostUnjudged:
			found.next = entry.Offset
			return found, err
		case verdicts[i].Fault != "":
			found.unjudged = append(found.unjudged, api.Unjudged{Offset: entry.Offset, Reason: verdicts[i].Fault})
		case verdicts[i].Matches:
			found.matches = append(found.matches, entry)
		}
	}
	return found, err
}
