package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

// maxLabelled bounds the groups, and the producers, that get series of their
// own in one namespace. Those in most trouble come first.
const maxLabelled = 500

// series is one metric, and how to read it from a description.
type series[T any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(T) float64
}

type family[T any] struct {
	labels []string
	series []series[T]
}

func (f *family[T]) add(kind prometheus.ValueType, name, help string, read func(T) float64) {
	f.series = append(f.series, series[T]{prometheus.NewDesc("halfway_"+name, help, f.labels, nil), kind, read})
}

func (f *family[T]) collect(out chan<- prometheus.Metric, described T, labels ...string) {
	for _, s := range f.series {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.read(described), labels...)
	}
}

func age(since time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(0, time.Since(since).Seconds())
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// state reads the brokers at each scrape.
type state struct {
	brokers   func() map[string]*broker.Broker
	readDisk  func() *api.Disk
	disk      family[*api.Disk]
	totals    family[api.Stats]
	groups    family[api.Group]
	producers family[api.Producer]
	fences    family[api.Fence]
}

// Watch adds the state of the brokers that this gateway runs, by namespace, and of its disk.
func (m *Metrics) Watch(brokers func() map[string]*broker.Broker, disk func() *api.Disk) {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	s := &state{brokers: brokers, readDisk: disk}

	s.disk.add(gauge, "disk_used_bytes", "What the store's files occupy.", func(d *api.Disk) float64 { return float64(d.UsedBytes) })
	s.disk.add(gauge, "disk_free_bytes", "Free space under the store.", func(d *api.Disk) float64 { return float64(d.FreeBytes) })
	s.disk.add(gauge, "disk_min_free_bytes", "Free space under which new messages are refused.", func(d *api.Disk) float64 { return float64(d.MinFreeBytes) })
	s.disk.add(gauge, "disk_low", "1 while new messages are refused for want of disk.", func(d *api.Disk) float64 { return flag(d.Low) })

	s.totals.labels = []string{"namespace"}
	s.totals.add(counter, "halves_total", "New transactions, publishes included.", func(t api.Stats) float64 { return float64(t.Halves) })
	s.totals.add(counter, "commits_total", "Transactions committed.", func(t api.Stats) float64 { return float64(t.Commits) })
	s.totals.add(counter, "rollbacks_total", "Transactions rolled back.", func(t api.Stats) float64 { return float64(t.Rollbacks) })
	s.totals.add(counter, "deliveries_total", "Messages offered to groups, retries included.", func(t api.Stats) float64 { return float64(t.Deliveries) })
	s.totals.add(counter, "acks_total", "Messages acknowledged.", func(t api.Stats) float64 { return float64(t.Acks) })
	s.totals.add(counter, "filtered_out_total", "Messages that a group with a filter passed over.", func(t api.Stats) float64 { return float64(t.FilteredOut) })
	s.totals.add(counter, "unjudged_total", "Messages that a group's filter could not judge.", func(t api.Stats) float64 { return float64(t.Unjudged) })
	s.totals.add(gauge, "pending", "Transactions that are pending.", func(t api.Stats) float64 { return float64(t.Pending) })
	s.totals.add(gauge, "parked", "Transactions that ran out of checks.", func(t api.Stats) float64 { return float64(t.Parked) })
	s.totals.add(gauge, "conflicts", "Transactions with an open conflict.", func(t api.Stats) float64 { return float64(t.Conflicts) })
	s.totals.add(gauge, "oldest_undecided_age_seconds", "Age of the oldest pending or parked half.", func(t api.Stats) float64 { return age(t.OldestUndecidedAt) })
	s.totals.add(gauge, "held_messages", "Committed messages that wait for an earlier half of their ordering key.", func(t api.Stats) float64 { return float64(t.Held) })
	s.totals.add(gauge, "oldest_held_key_age_seconds", "Age of the oldest undecided half that holds committed messages back.", func(t api.Stats) float64 { return age(t.OldestHoldingAt) })
	s.totals.add(gauge, "delayed_messages", "Committed messages that wait for their time.", func(t api.Stats) float64 { return float64(t.Delayed) })

	s.groups.labels = []string{"namespace", "topic", "group"}
	s.groups.add(gauge, "group_lag", "Messages unsettled or unread.", func(g api.Group) float64 { return float64(g.Lag) })
	s.groups.add(gauge, "group_in_flight", "Messages leased to members.", func(g api.Group) float64 { return float64(g.InFlight) })
	s.groups.add(gauge, "group_retrying", "Messages that wait for a retry.", func(g api.Group) float64 { return float64(g.Retrying) })
	s.groups.add(gauge, "group_dead_letters", "Dead letters.", func(g api.Group) float64 { return float64(g.Dead) })
	s.groups.add(gauge, "group_pinned_bytes", "The part of the log that is kept for this group.", func(g api.Group) float64 { return float64(g.PinnedBytes) })
	s.groups.add(gauge, "group_oldest_unacked_age_seconds", "Age of the oldest message owed.", func(g api.Group) float64 { return age(g.OldestUnackedAt) })
	s.groups.add(gauge, "group_members", "Open sockets and waiting pulls.", func(g api.Group) float64 { return float64(g.Members) })
	s.groups.add(gauge, "group_blocked", "1 while it holds too many unsettled messages to read on.", func(g api.Group) float64 { return flag(g.Blocked) })
	s.groups.add(gauge, "group_push_down", "1 while the URL that it is pushed to is down.", func(g api.Group) float64 { return flag(g.PushStatus != nil && g.PushStatus.Down) })
	s.groups.add(gauge, "group_paused", "1 while it is paused.", func(g api.Group) float64 { return flag(g.Paused) })

	s.producers.labels = []string{"namespace", "producer"}
	s.producers.add(gauge, "producer_pending", "Its pending halves.", func(p api.Producer) float64 { return float64(p.Pending) })
	s.producers.add(gauge, "producer_parked", "Its parked halves.", func(p api.Producer) float64 { return float64(p.Parked) })
	s.producers.add(gauge, "producer_check_failing", "1 if the latest call to its check URL brought no answer.", func(p api.Producer) float64 { return flag(p.Failing && p.Fence == nil) })

	s.fences.labels = []string{"namespace", "producer"}
	s.fences.add(gauge, "fence_failing", "1 while it cannot use its table.", func(f api.Fence) float64 { return flag(f.Error != "") })
	s.fences.add(gauge, "fence_carried", "Rows that wait to be published, up to 10,000.", func(f api.Fence) float64 { return float64(f.Carried) })
	s.fences.add(gauge, "fence_refused", "Rows that cannot be published, or wait behind one.", func(f api.Fence) float64 { return float64(f.Refused) })
	s.fences.add(gauge, "fence_differences", "Transactions on which its table and the gateway differ since a restore.", func(f api.Fence) float64 {
		return float64(cmp.Or(f.Reconciliation, &api.Reconciliation{}).Differing)
	})
	m.registry.MustRegister(collector(s.collect))
}

// collector describes nothing in advance, so its series may come and go.
type collector func(chan<- prometheus.Metric)

func (c collector) Describe(chan<- *prometheus.Desc)     {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// collect leaves out what a broker cannot tell: the broker logs why, and absent
// series are better than false zeros.
func (s *state) collect(out chan<- prometheus.Metric) {
	if disk := s.readDisk(); disk != nil {
		s.disk.collect(out, disk)
	}
	everything := broker.Page{Limit: math.MaxInt}
	for namespace, b := range s.brokers() {
		if stats, err := b.Stats(); succeeded(b, err) {
			s.totals.collect(out, stats, namespace)
			for producer, fence := range stats.Fences {
				s.fences.collect(out, fence, namespace, producer)
			}
		}
		if groups, err := b.WorstGroups(maxLabelled); succeeded(b, err) {
			for _, g := range groups {
				s.groups.collect(out, g, namespace, g.Topic, g.Name)
			}
		}
		if producers, err := b.Producers(everything); succeeded(b, err) {
			for _, p := range worst(producers.Items, func(p api.Producer) int64 { return int64(p.Pending) + int64(p.Parked)<<32 }) {
				s.producers.collect(out, p, namespace, p.Name)
			}
		}
	}
}

func succeeded(b *broker.Broker, err error) bool {
	if err != nil {
		_ = b.Problem(err) // logs it
	}
	return err == nil
}

func worst[T any](all []T, trouble func(T) int64) []T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(trouble(b), trouble(a)) })
	return all[:min(len(all), maxLabelled)]
}
