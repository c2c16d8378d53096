package queue

import (
	"cmp"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/webhook"
)

const (
	defaultPushConcurrency = 16
	mostPushConcurrency    = 1024
	defaultPushTimeout     = 15 * time.Second
	longestPushTimeout     = 15 * time.Minute
)

// PushSettings say where and how the gateway posts a group's messages. Calls read
// them off the writer, so a change makes a new value.
type PushSettings struct {
	URL         string
	Secret      string
	Headers     webhook.Headers
	Concurrency int
	Timeout     time.Duration
}

func parsePushSettings(sent *api.PushSettings) (*PushSettings, error) {
	if sent == nil {
		return nil, nil
	}
	s := &PushSettings{URL: strings.TrimSpace(sent.URL), Secret: strings.TrimSpace(sent.Secret)}
	var faults [3]error
	s.Concurrency, faults[0] = api.CheckCount("push.concurrency", sent.Concurrency, defaultPushConcurrency, mostPushConcurrency)
	s.Headers, faults[1] = webhook.ParseHeaders("push.headers", sent.Headers)
	s.Timeout, faults[2] = api.OptionalDuration("push.timeout", sent.Timeout)
	if s.Timeout = cmp.Or(s.Timeout, defaultPushTimeout); s.Timeout > longestPushTimeout {
		faults[2] = api.Invalidf("push.timeout", "is %s: give at most %s, and take longer jobs over a socket or by pull",
			api.FormatDuration(s.Timeout), api.FormatDuration(longestPushTimeout))
	}
	return s, cmp.Or(webhook.CheckURL("push.url", s.URL), webhook.CheckSecret("push.secret", s.Secret), cmp.Or(faults[:]...))
}

// completePush fills in what a GET does not show, so that its answer can be sent
// back: the secret, which is made if there is none yet, and the headers' values.
func (q *Queue) completePush(address Address, sent *PushSettings) (_ *PushSettings, err error) {
	if sent == nil {
		return nil, nil
	}
	complete, stored := *sent, PushSettings{Secret: webhook.NewSecret()}
	if g, err := q.findGroup(address); err == nil && g.Push != nil {
		stored = *g.Push
	}
	complete.Secret = cmp.Or(sent.Secret, stored.Secret)
	complete.Headers, err = sent.Headers.Keeping("push.headers", stored.Headers)
	return &complete, err
}

func (s *PushSettings) describe() *api.PushSettings {
	if s == nil {
		return nil
	}
	return &api.PushSettings{URL: s.URL, Headers: s.Headers.Shown(), Concurrency: new(s.Concurrency), Timeout: new(api.FormatDuration(s.Timeout))}
}

func (g *group) savePush(b *writer.Batch) {
	key := record.Key(record.Push, g.id)
	if s := g.Push; s == nil {
		b.Delete(key)
	} else {
		value := record.NewValue(256).Uint(g.topic.id).Text(g.name).Text(s.URL).Text(s.Secret).Count(s.Concurrency).Int(int64(s.Timeout))
		b.Put(key, s.Headers.AppendTo(value))
	}
}

func (q *Queue) loadPush(pair store.Pair) error {
	fields := record.Read(pair.Value)
	t, name := q.byID[fields.Uint()], fields.Text()
	s := &PushSettings{
		URL: fields.Text(), Secret: fields.Text(), Concurrency: fields.Count(mostPushConcurrency),
		Timeout: time.Duration(fields.Int()), Headers: webhook.ReadHeaders(&fields),
	}
	if err := fields.Close("a group's push", pair.Key); err != nil {
		return err
	}
	if t == nil || t.groups[name] == nil {
		return record.Damaged("group %q has a push, but is missing", name)
	}
	g := t.groups[name]
	g.Push = s
	g.startPusher()
	return nil
}
