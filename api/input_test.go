package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/api"
)

func TestDurationsAsProgramsPrintThem(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"1.5s": 1500 * time.Millisecond, "1.5h": 90 * time.Minute, "0.5d": 12 * time.Hour, " 30 S\r\n": 30 * time.Second, "1h 30m": 90 * time.Minute,
		"0.30000000000000004s": 300 * time.Millisecond, "0s": 0, "0.0s": 0, "0": 0, "1e3ms": time.Second, "5e-05s": 50 * time.Microsecond, "1.0E7ms": 10_000 * time.Second,
		"PT30S": 30 * time.Second, "PT0.25S": 250 * time.Millisecond, "PT0S": 0, "P1DT2H3M": day + 123*time.Minute, "P2W": 14 * day, "pt1m": time.Minute,
		"00:00:30": 30 * time.Second, "1.02:03:04.5000000": day + 7384500*time.Millisecond, "0:00:01.500000": 1500 * time.Millisecond, "2 days, 1:00:00": 49 * time.Hour,
		"1H30M": 90 * time.Minute, "PT6M": 6 * time.Minute, "2w3d": 17 * day, "7µs": 7 * time.Microsecond, "7μs": 7 * time.Microsecond, "1ns": 1, "9999999d": api.Forever, "1e999s": api.Forever,
	} {
		got, err := api.ParseWait("wait", text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, cause := range map[string]string{
		"": "unit", "30": "unit", "P": "unit", "PT": "unit", "P1M": "unit", "P1Y": "unit", "1:30": "unit", "NaNs": "unit", "1,5s": "unit", "1 5s": "unit", "5 months": "unit",
		"6M": "minutes or months", " 1.5 M\n": "minutes or months",
		"-1s": "negative", "PT-5S": "negative", "-00:00:05": "negative", "-1 day, 23:59:59": "negative",
	} {
		_, err := api.ParseWait("wait", text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestTimesAsProgramsPrintThem(t *testing.T) {
	want := time.Date(2027, 1, 2, 9, 30, 0, 0, time.UTC)
	for _, text := range []string{
		"2027-01-02T09:30:00Z", "2027-01-02t09:30:00z", "2027-01-02T09:30:00.0000000+00:00", "2027-01-02 10:30:00+01:00", "2027-01-02T09:30Z",
		"2027-01-02T10:30+01:00[Europe/Paris]", "2027-01-02T15:00:00+0530", "2027-01-02 04:30:00-05", "2027-01-02T10:30:00 01:00",
	} {
		got, err := api.ParseTime("from", text)
		assert.NoError(t, err, text)
		assert.True(t, want.Equal(got), "%s gave %s", text, got)
	}
	for text, cause := range map[string]string{
		"2027-01-02T09:30:00": "no time zone", "2027-01-02 09:30:00.123456": "no time zone", "2027-01-02": "no time zone",
		"2027-02-30T09:30:00Z": "real date", "01/02/2027 09:30": "real date",
	} {
		_, err := api.ParseTime("from", text)
		assert.ErrorContains(t, err, cause, text)
	}
}
