package txn

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// producer has its own schedule and its own calls, so a slow one delays no other.
type producer struct {
	name      string
	ledger    *Ledger
	url       string
	secret    string
	settings  ProducerSettings // as stored
	effective CheckSettings
	fenced    bool     // it is asked through its fence, and not at url
	defaulted []string // the settings that it leaves to the gateway

	// By state, pending or parked. A transaction whose call is out is counted,
	// but is not waiting.
	counts  [2]int
	waiting [2]writer.Heap[*Tx]
	early   writer.Heap[*Tx] // pending, and not yet overdue
	bytes   int64            // of its undecided halves

	timer        writer.Timer
	calls        map[*Tx]*atomic.Bool // the calls that are out, and whether each is moot
	bytesInCalls int                  // of the messages in those calls
	probing      bool
	probeAt      int64
	recent       []api.CheckResult
}

func (l *Ledger) loadProducers(b *writer.Batch) error {
	l.setProducer(api.DefaultProducer, ProducerSettings{})
	return record.Each(b, record.Producer, func(pair store.Pair) error {
		settings, err := decodeProducerSettings(pair.Key, pair.Value)
		l.setProducer(pair.Key[len(record.Producer):], settings)
		return err
	})
}

func (l *Ledger) setProducer(name string, settings ProducerSettings) *producer {
	p := l.producers[name]
	if p == nil {
		p = &producer{name: strings.Clone(name), ledger: l, calls: map[*Tx]*atomic.Bool{}}
		p.timer.Fire = p.ask
		l.producers[p.name] = p
	}
	p.configure(settings)
	return p
}

func (p *producer) configure(settings ProducerSettings) {
	p.url, p.secret, p.effective = settings.CheckURL, settings.Secret, settings.Or(p.ledger.config.Defaults)
	p.settings, p.defaulted = settings, settings.omitted()
}

// omitted names the zero fields as the API does.
func (s CheckSettings) omitted() []string {
	isZero := map[string]bool{
		"checkAfter": s.CheckAfter == 0, "checkInterval": s.CheckInterval == 0, "checkTimeout": s.CheckTimeout == 0,
		"checkMax": s.CheckMax == 0, "checkConcurrency": s.CheckConcurrency == 0, "onExhausted": s.OnExhausted == "",
	}
	maps.DeleteFunc(isZero, func(_ string, zero bool) bool { return !zero })
	return slices.Sorted(maps.Keys(isZero))
}

func (l *Ledger) findProducer(name string) (*producer, error) {
	if p := l.producers[name]; p != nil {
		return p, nil
	}
	return nil, api.Problemf(api.CodeProducerNotFound, "no producer is named %q: register it with PUT /producers/%s", name, name)
}

// PutProducer registers a producer or replaces its settings. It uses newSecret
// only if the settings have none and the producer has none yet.
func (l *Ledger) PutProducer(b *writer.Batch, name string, settings ProducerSettings, newSecret string) (_ api.Producer, err error) {
	if settings, err = l.completeSettings(name, settings, newSecret); err != nil {
		return api.Producer{}, err
	}
	if earlier := l.producers[name]; earlier != nil {
		if earlier.url != settings.CheckURL || !maps.Equal(earlier.settings.CheckHeaders, settings.CheckHeaders) {
			earlier.probeAt = 0 // the new URL or credential may rescue what is parked
			earlier.recent = nil
		}
	}
	p := l.setProducer(name, settings)
	p.probeAt = min(p.probeAt, b.Now()+int64(p.effective.CheckInterval))
	p.arm(b)
	b.Put(record.Producer+name, settings.encode())
	described := p.describe()
	described.Secret = p.secret
	return described, nil
}

// PreviewProducer describes the settings as PutProducer would leave them, and changes nothing.
func (l *Ledger) PreviewProducer(name string, settings ProducerSettings) (api.Producer, error) {
	settings, err := l.completeSettings(name, settings, "")
	stored := cmp.Or(l.producers[name], new(producer)).settings
	would := producer{name: name, ledger: l}
	would.configure(settings)
	described := would.describe()
	described.CheckHeaders = settings.CheckHeaders.ShownAfter(stored.CheckHeaders)
	if l.producers[name] != nil && settings.Secret != stored.Secret {
		described.Secret = api.ChangedValue // also for the default producer, which starts with none
	}
	return described, err
}

// completeSettings fills in what a GET does not show, so that its answer can be sent back.
func (l *Ledger) completeSettings(name string, settings ProducerSettings, newSecret string) (_ ProducerSettings, err error) {
	earlier := l.producers[name]
	if settings.CheckHeaders, err = settings.CheckHeaders.Keeping("checkHeaders", cmp.Or(earlier, new(producer)).settings.CheckHeaders); err != nil {
		return settings, err
	}
	if earlier != nil {
		settings.Secret = cmp.Or(settings.Secret, earlier.secret)
		if settings.Secret == earlier.secret {
			settings.retired = earlier.settings.retired
		}
	} else if len(l.producers) >= api.MaxProducers {
		return settings, api.Invalidf("name", "%q would pass the limit of %d producers in a namespace: "+
			"delete some, and register one for each service, not for each of its instances", name, api.MaxProducers)
	}
	settings.Secret = cmp.Or(settings.Secret, newSecret)
	settings.followDefaults(l.config.Defaults)
	return settings, nil
}

// DeleteProducer removes a producer that has nothing left to be asked about.
func (l *Ledger) DeleteProducer(b *writer.Batch, name string) error {
	p, err := l.findProducer(name)
	switch {
	case err != nil:
		return err
	case name == api.DefaultProducer:
		return api.Problemf(api.CodeProducerInUse, `producer "default" always exists: PUT {} to clear its settings`)
	case p.counts != [2]int{}:
		return api.Problemf(api.CodeProducerInUse, "producer %q has %d undecided halves: decide them first", name, p.counts[pending]+p.counts[parked])
	}
	delete(l.producers, name)
	b.Set(&p.timer, writer.Never)
	b.Delete(record.Producer + name)
	return nil
}

// Producer describes one producer, without its secret.
func (l *Ledger) Producer(name string) (api.Producer, error) {
	p, err := l.findProducer(name)
	if err != nil {
		return api.Producer{}, err
	}
	return p.describe(), nil
}

// ProducerSecret shows what a producer's checks are signed with.
func (l *Ledger) ProducerSecret(b *writer.Batch, name string) (api.Secret, error) {
	p, err := l.findProducer(name)
	if err != nil {
		return api.Secret{}, err
	}
	return api.Secret{Secret: p.secret, PreviousUntil: p.settings.retired.Until(writer.Time(b.Stamp()))}, nil
}

// RotateSecret gives a producer a new secret. The old one signs too, for a while.
func (l *Ledger) RotateSecret(b *writer.Batch, name, secret string) (api.Secret, error) {
	p, err := l.findProducer(name)
	if err != nil {
		return api.Secret{}, err
	}
	if settings := p.settings; secret != p.secret {
		settings.Secret, settings.retired = secret, settings.retired.With(p.secret, writer.Time(b.Stamp()))
		l.setProducer(name, settings)
		b.Put(record.Producer+name, settings.encode())
	}
	return l.ProducerSecret(b, name)
}

// ProducerNames lists the producers in order.
func (l *Ledger) ProducerNames() []string { return slices.Sorted(maps.Keys(l.producers)) }

// LargestProducer names the producer whose undecided halves hold the most bytes.
func (l *Ledger) LargestProducer() (name string, bytes int64) {
	for _, p := range l.producers {
		if p.bytes > bytes {
			name, bytes = p.name, p.bytes
		}
	}
	return name, bytes
}

func (p *producer) describe() api.Producer {
	s := p.effective
	return api.Producer{
		Name: p.name, CheckURL: p.url, CheckHeaders: p.settings.CheckHeaders.Shown(), CheckAfter: api.FormatDuration(s.CheckAfter),
		CheckInterval: api.FormatDuration(s.CheckInterval), CheckTimeout: api.FormatDuration(s.CheckTimeout),
		CheckMax: s.CheckMax, CheckConcurrency: s.CheckConcurrency, OnExhausted: s.OnExhausted, Defaulted: append([]string{}, p.defaulted...),
		Pending: p.counts[pending], Parked: p.counts[parked],
		Failing: len(p.recent) > 0 && p.recent[0].Error != "", RecentChecks: append([]api.CheckResult{}, p.recent...),
	}
}

func (p *producer) warning() string {
	if p.url == "" && !p.fenced {
		return api.WarningNoCheckURL
	}
	return ""
}
