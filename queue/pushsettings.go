package queue

import (
	"cmp"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/rotation"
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
	Retired     rotation.Retired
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
	if complete.Secret = cmp.Or(sent.Secret, stored.Secret); complete.Secret == stored.Secret {
		complete.Retired = stored.Retired
	}
	complete.Headers, err = sent.Headers.Keeping("push.headers", stored.Headers)
	return &complete, err
}

func (q *Queue) findPushGroup(address Address) (*group, error) {
	g, err := q.findGroup(address)
	if err == nil && g.Push == nil {
		err = api.Invalidf("group", "%q has no push, and so no secret: give it push.url first", address.Group)
	}
	return g, err
}

// PushSecret shows what a group's pushes are signed with.
func (q *Queue) PushSecret(b *writer.Batch, address Address) (api.Secret, error) {
	g, err := q.findPushGroup(address)
	if err != nil {
		return api.Secret{}, err
	}
	return api.Secret{Secret: g.Push.Secret, PreviousUntil: g.Push.Retired.Until(writer.Time(b.Stamp()))}, nil
}

// RotatePushSecret gives a push group a new secret. The old one signs too, for a while.
func (q *Queue) RotatePushSecret(b *writer.Batch, address Address, secret string) (api.Secret, error) {
	g, err := q.findPushGroup(address)
	if err != nil {
		return api.Secret{}, err
	}
	if rotated := *g.Push; secret != rotated.Secret {
		rotated.Secret, rotated.Retired = secret, rotated.Retired.With(rotated.Secret, writer.Time(b.Stamp()))
		g.setPush(b, &rotated)
		b.Soon(&g.timer)
	}
	return q.PushSecret(b, address)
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
		b.Put(key, s.Retired.AppendTo(s.Headers.AppendTo(value)))
	}
}

func (q *Queue) loadPush(pair store.Pair) error {
	fields := record.Read(pair.Value)
	t, name := q.byID[fields.Uint()], fields.Text()
	s := &PushSettings{
		URL: fields.Text(), Secret: fields.Text(), Concurrency: fields.Count(mostPushConcurrency),
		Timeout: time.Duration(fields.Int()), Headers: webhook.ReadHeaders(&fields), Retired: rotation.Read(&fields),
	}
	if err := fields.Close("a group's push", pair.Key); err != nil {
		return err
	}
	var g *group
	if t != nil {
		g, _ = t.groups.Get(name)
	}
	if g == nil {
		return record.Damaged("group %q has a push, but is missing", name)
	}
	g.Push = s
	g.startPusher()
	return nil
}
