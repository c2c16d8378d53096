package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/store/record"
)

const (
	maxRetryDelays = 128
	mostAttempts   = 1_000_000
)

// GroupSettings say what a group takes, and how it retries.
type GroupSettings struct {
	From        Position
	Tags        Tags
	Filter      *filter.Filter
	AckTimeout  time.Duration
	RetryDelays []time.Duration
	MaxAttempts int
	Paused      bool
	Push        *PushSettings // stored apart
}

var defaultSettings = GroupSettings{
	From:       Earliest,
	AckTimeout: time.Minute,
	RetryDelays: []time.Duration{
		time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour,
	},
	MaxAttempts: 17,
}

// ParseGroupSettings validates what a user sent, and fills in the defaults.
func ParseGroupSettings(sent api.GroupSettings) (s GroupSettings, err error) {
	s = defaultSettings
	s.Paused = sent.Paused
	if s.From, err = ParsePosition(sent.From, s.From); err != nil {
		return s, err
	}
	if s.MaxAttempts, err = api.CheckCount("maxAttempts", sent.MaxAttempts, s.MaxAttempts, mostAttempts); err != nil {
		return s, err
	}
	if sent.AckTimeout != nil {
		if s.AckTimeout, err = api.ParseDuration("ackTimeout", *sent.AckTimeout); err != nil {
			return s, err
		}
	}
	if sent.RetryDelays != nil {
		if s.RetryDelays, err = parseRetryDelays(sent.RetryDelays); err != nil {
			return s, err
		}
	}
	if s.Filter, err = filter.Parse(sent.Filter); err != nil {
		return s, err
	}
	if s.Push, err = parsePushSettings(sent.Push); err != nil {
		return s, err
	}
	s.Tags, err = parseTags(sent.Tags)
	return s, err
}

func parseRetryDelays(texts []string) (delays []time.Duration, err error) {
	if len(texts) == 0 || len(texts) > maxRetryDelays {
		return nil, api.Invalidf("retryDelays", "has %d delays: give from 1 to %d, or leave it out", len(texts), maxRetryDelays)
	}
	delays = make([]time.Duration, len(texts))
	for i, text := range texts {
		if delays[i], err = api.ParseDuration(fmt.Sprintf("retryDelays[%d]", i), text); err != nil {
			return nil, err
		}
	}
	return delays, nil
}

// retryDelay is the wait after the given number of failed attempts.
func (s *GroupSettings) retryDelay(spent int) time.Duration {
	return s.RetryDelays[min(spent, len(s.RetryDelays))-1]
}

func (s *GroupSettings) appendTo(value record.Value) record.Value {
	value = value.Text(s.From.Text).Int(int64(s.AckTimeout)).Count(s.MaxAttempts).Bool(s.Paused)
	value = s.Tags.appendTo(value).Count(len(s.RetryDelays))
	for _, delay := range s.RetryDelays {
		value = value.Int(int64(delay))
	}
	return value
}

func readGroupSettings(fields *record.Fields) (s GroupSettings) {
	s.From.Text, s.AckTimeout = fields.Text(), time.Duration(fields.Int())
	s.MaxAttempts, s.Paused = fields.Count(mostAttempts), fields.Bool()
	s.Tags = readTags(fields)
	for range fields.Count(maxRetryDelays) {
		s.RetryDelays = append(s.RetryDelays, time.Duration(fields.Int()))
	}
	if slices.Equal(s.RetryDelays, defaultSettings.RetryDelays) {
		s.RetryDelays = defaultSettings.RetryDelays // most groups share this one copy
	}
	return s
}
