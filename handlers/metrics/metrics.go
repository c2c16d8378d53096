// Package metrics exposes the gateway to Prometheus.
package metrics

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/txn"
)

var seconds = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// Metrics holds what is counted as it happens.
type Metrics struct {
	registry     *prometheus.Registry
	requests     *prometheus.HistogramVec
	problems     *prometheus.CounterVec
	syncs        prometheus.Histogram
	batchWrites  prometheus.Histogram
	checks       *prometheus.CounterVec
	checkSeconds prometheus.Histogram
	pushes       *prometheus.CounterVec
	pushSeconds  prometheus.Histogram
}

// New registers the metrics of the process and of its work.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{Name: "halfway_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	m := &Metrics{
		registry: registry,
		requests: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "halfway_request_duration_seconds", Help: "Time to answer a request, by its operationId in the spec.", Buckets: seconds,
		}, []string{"operation"}),
		problems: with.NewCounterVec(prometheus.CounterOpts{
			Name: "halfway_problems_total", Help: "Requests and batch operations that were answered with a problem.",
		}, []string{"status", "code"}),
		syncs: with.NewHistogram(prometheus.HistogramOpts{
			Name: "halfway_sync_duration_seconds", Help: "Time to write and sync one batch.", Buckets: seconds,
		}),
		batchWrites: with.NewHistogram(prometheus.HistogramOpts{
			Name: "halfway_batch_writes", Help: "Records in one synced batch.", Buckets: prometheus.ExponentialBuckets(1, 4, 8),
		}),
		checks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "halfway_checks_total", Help: "Check calls, by outcome: commit, rollback, unknown or failed.",
		}, []string{"outcome"}),
		checkSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "halfway_check_duration_seconds", Help: "Time that a check call took.", Buckets: seconds,
		}),
		pushes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "halfway_pushes_total", Help: "Push calls, by result: acked, nacked or unavailable.",
		}, []string{"result"}),
		pushSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "halfway_push_duration_seconds", Help: "Time that a push call took.", Buckets: seconds,
		}),
	}
	for _, result := range []api.PushResult{api.PushResultAcked, api.PushResultNacked, api.PushResultUnavailable} {
		m.pushes.WithLabelValues(string(result))
	}
	for _, outcome := range []string{"commit", "rollback", "unknown", "failed"} {
		m.checks.WithLabelValues(outcome)
	}
	return m
}

// Handler serves a scrape. If only names a namespace, the others' series are left out.
func (m *Metrics) Handler(only string) http.Handler {
	foreign := func(label *dto.LabelPair) bool {
		return only != "" && label.GetName() == "namespace" && label.GetValue() != only
	}
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := m.registry.Gather()
		for _, family := range families {
			family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return slices.ContainsFunc(series.Label, foreign) })
		}
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
	}), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Requests returns what times one operation of the spec.
func (m *Metrics) Requests(operation string) prometheus.Observer {
	return m.requests.WithLabelValues(operation)
}

// OnProblem counts a refusal or a failure.
func (m *Metrics) OnProblem(status int, code string) {
	m.problems.WithLabelValues(strconv.Itoa(status), code).Inc()
}

// OnBatch counts a sync.
func (m *Metrics) OnBatch(writes int, took time.Duration) {
	m.syncs.Observe(took.Seconds())
	m.batchWrites.Observe(float64(writes))
}

// OnCheck counts a check call.
func (m *Metrics) OnCheck(outcome txn.Outcome, took time.Duration) {
	m.checks.WithLabelValues(cmp.Or(string(outcome.Decision), "failed")).Inc()
	m.checkSeconds.Observe(took.Seconds())
}

// OnPush counts a push call.
func (m *Metrics) OnPush(result api.PushResult, took time.Duration) {
	m.pushes.WithLabelValues(string(result)).Inc()
	m.pushSeconds.Observe(took.Seconds())
}

// Gauge adds a number that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() int) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}
