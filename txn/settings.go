package txn

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/rotation"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/webhook"
)

const (
	// MostChecks is the largest checkMax.
	MostChecks      = 1_000_000
	mostConcurrency = 1024
)

// CheckSettings say how a producer is checked. A zero field takes the gateway's default.
type CheckSettings struct {
	CheckAfter       time.Duration
	CheckInterval    time.Duration
	CheckTimeout     time.Duration
	CheckMax         int
	CheckConcurrency int
	OnExhausted      api.OnExhausted
}

// DefaultCheckSettings hold where neither a flag nor the producer says otherwise.
var DefaultCheckSettings = CheckSettings{
	CheckAfter: 6 * time.Second, CheckInterval: time.Minute, CheckTimeout: 6 * time.Second,
	CheckMax: 15, CheckConcurrency: 16, OnExhausted: api.OnExhaustedPark,
}

// Or fills the zero fields from defaults.
func (s CheckSettings) Or(defaults CheckSettings) CheckSettings {
	return CheckSettings{
		CheckAfter:       cmp.Or(s.CheckAfter, defaults.CheckAfter),
		CheckInterval:    cmp.Or(s.CheckInterval, defaults.CheckInterval),
		CheckTimeout:     cmp.Or(s.CheckTimeout, defaults.CheckTimeout),
		CheckMax:         cmp.Or(s.CheckMax, defaults.CheckMax),
		CheckConcurrency: cmp.Or(s.CheckConcurrency, defaults.CheckConcurrency),
		OnExhausted:      cmp.Or(s.OnExhausted, defaults.OnExhausted),
	}
}

// ProducerSettings are what a producer registers.
type ProducerSettings struct {
	CheckSettings
	CheckURL     string
	Secret       string
	CheckHeaders webhook.Headers

	retired   rotation.Retired
	defaulted []string // as it was sent back from a GET
}

// ParseProducerSettings validates what a user sent.
func ParseProducerSettings(sent api.ProducerSettings) (s ProducerSettings, err error) {
	s.CheckURL, s.Secret = strings.TrimSpace(sent.CheckURL), strings.TrimSpace(sent.Secret)
	for _, name := range sent.Defaulted {
		if known := (CheckSettings{}).omitted(); !slices.Contains(known, name) {
			return s, api.Invalidf("defaulted", "has %.40q: name only %s", name, strings.Join(known, ", "))
		}
	}
	s.defaulted = sent.Defaulted
	s.OnExhausted = api.OnExhausted(strings.ToLower(string(sent.OnExhausted)))
	if s.OnExhausted != "" && !s.OnExhausted.Valid() {
		return s, api.Invalidf("onExhausted", `is %.40q: give "park" or "rollback"`, sent.OnExhausted)
	}
	var faults [7]error
	s.CheckAfter, faults[0] = api.OptionalDuration("checkAfter", sent.CheckAfter)
	s.CheckInterval, faults[1] = api.OptionalDuration("checkInterval", sent.CheckInterval)
	s.CheckTimeout, faults[2] = api.OptionalDuration("checkTimeout", sent.CheckTimeout)
	s.CheckMax, faults[3] = api.CheckCount("checkMax", sent.CheckMax, 0, MostChecks)
	s.CheckConcurrency, faults[4] = api.CheckCount("checkConcurrency", sent.CheckConcurrency, 0, mostConcurrency)
	s.CheckHeaders, faults[5] = webhook.ParseHeaders("checkHeaders", sent.CheckHeaders)
	if s.CheckURL != "" {
		faults[6] = webhook.CheckURL("checkUrl", s.CheckURL)
	}
	return s, cmp.Or(cmp.Or(faults[:]...), webhook.CheckSecret("secret", s.Secret))
}

// followDefaults clears each setting that a GET showed as defaulted and that came
// back unchanged, so that editing one setting does not fix the others for good.
func (s *ProducerSettings) followDefaults(defaults CheckSettings) {
	for _, name := range s.defaulted {
		switch name {
		case "checkAfter":
			clearIfEqual(&s.CheckAfter, defaults.CheckAfter)
		case "checkInterval":
			clearIfEqual(&s.CheckInterval, defaults.CheckInterval)
		case "checkTimeout":
			clearIfEqual(&s.CheckTimeout, defaults.CheckTimeout)
		case "checkMax":
			clearIfEqual(&s.CheckMax, defaults.CheckMax)
		case "checkConcurrency":
			clearIfEqual(&s.CheckConcurrency, defaults.CheckConcurrency)
		case "onExhausted":
			clearIfEqual(&s.OnExhausted, defaults.OnExhausted)
		}
	}
}

func clearIfEqual[T comparable](setting *T, fallback T) {
	if *setting == fallback {
		*setting = *new(T)
	}
}

func (s *ProducerSettings) encode() []byte {
	value := record.NewValue(128).Text(s.CheckURL).Text(s.Secret).
		Int(int64(s.CheckAfter)).Int(int64(s.CheckInterval)).Int(int64(s.CheckTimeout)).
		Count(s.CheckMax).Count(s.CheckConcurrency).Text(string(s.OnExhausted))
	return s.CheckHeaders.AppendTo(s.retired.AppendTo(value))
}

func decodeProducerSettings(key string, value []byte) (ProducerSettings, error) {
	fields := record.Read(value)
	s := ProducerSettings{CheckURL: fields.Text(), Secret: fields.Text(), CheckSettings: CheckSettings{
		CheckAfter: time.Duration(fields.Int()), CheckInterval: time.Duration(fields.Int()), CheckTimeout: time.Duration(fields.Int()),
		CheckMax: fields.Count(MostChecks), CheckConcurrency: fields.Count(mostConcurrency), OnExhausted: api.OnExhausted(fields.Text()),
	}}
	s.retired = rotation.Read(&fields)
	if fields.More() {
		s.CheckHeaders = webhook.ReadHeaders(&fields)
	}
	return s, fields.Close("a producer", key)
}
