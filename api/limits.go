package api

import "time"

// The limits on a request. Sizes are in bytes.
const (
	MaxRequestBytes = 8 << 20
	MaxBodyBytes    = 4 << 20
	MaxKeyBytes     = 1 << 10
	MaxTagBytes     = 128
	MaxFilterBytes  = 4 << 10
	MaxReasonBytes  = 1 << 10
	MaxHeaderBytes  = 32 << 10
	MaxHeaders      = 128
	MaxNesting      = 100
	MaxMessages     = 100
	MaxOperations   = 1000
	MaxWindow       = 10_000
	MaxTokens       = 10_000
	MaxPageItems    = 1000
	MaxDelay        = 365 * 24 * time.Hour
	MaxWait         = 5 * time.Minute
)

// The limits on what one namespace holds.
const (
	MaxTopics    = 1_000_000
	MaxGroups    = 500_000
	MaxProducers = 10_000
)

// What an omitted field or parameter means.
const (
	DefaultProducer  = "default"
	DefaultWindow    = 32
	DefaultPageItems = 100
	DefaultWait      = 20 * time.Second
)

// HiddenValue is shown in place of the value of a check's or a push's header. Sent back, it keeps that value.
const HiddenValue = "(hidden)"

// NackHeader, in a push endpoint's refusal, asks for what the field of that name does in a nack.
const (
	NackHeader = "Halfway-Nack"
	NackDead   = "dead"
	NackSnooze = "snooze"
)

// WarningNoCheckURL says that nobody will be asked about an undecided half.
const WarningNoCheckURL = "no_check_url"

// ChangedValue stands, in the answer to a dry run, for a secret or a header's value that would replace another.
const ChangedValue = "(changed)"
