package api

import (
	"fmt"
	"net/http"
)

// The values of Problem.Code.
const (
	CodeInvalidJSON      = "invalid_json"
	CodeInvalidRequest   = "invalid_request"
	CodeUnknownProducer  = "unknown_producer"
	CodeBadReceipt       = "bad_receipt"
	CodeTargetRefused    = "target_refused"
	CodeUnauthorized     = "unauthorized"
	CodeOriginRefused    = "origin_refused"
	CodeHostRefused      = "host_refused"
	CodeForbidden        = "forbidden"
	CodeNotFound         = "not_found"
	CodeTxNotFound       = "tx_not_found"
	CodeProducerNotFound = "producer_not_found"
	CodeTopicNotFound    = "topic_not_found"
	CodeGroupNotFound    = "group_not_found"
	CodeTokenNotFound    = "token_not_found"
	CodeMethodNotAllowed = "method_not_allowed"
	CodeRequestTimeout   = "request_timeout"
	CodeTxIDTaken        = "tx_id_taken"
	CodeAlreadyDecided   = "already_decided"
	CodeNotRepairable    = "not_repairable"
	CodeNoConflict       = "no_conflict"
	CodeNotCancellable   = "not_cancellable"
	CodeProducerInUse    = "producer_in_use"
	CodePushGroup        = "push_group"
	CodeFenceElsewhere   = "fence_elsewhere"
	CodeTooLarge         = "too_large"
	CodeTooManyPending   = "too_many_pending"
	CodeOverloaded       = "overloaded"
	CodeCorruptData      = "corrupt_data"
	CodeInternal         = "internal"
	CodeUnavailable      = "unavailable"
	CodeDiskLow          = "disk_low"

	CodeNamespaceNotFound = "namespace_not_found"
	CodeNamespaceFull     = "namespace_full"
)

var statusOfCode = map[string]int{
	CodeInvalidJSON:      http.StatusBadRequest,
	CodeInvalidRequest:   http.StatusBadRequest,
	CodeUnknownProducer:  http.StatusBadRequest,
	CodeBadReceipt:       http.StatusBadRequest,
	CodeTargetRefused:    http.StatusBadRequest,
	CodeUnauthorized:     http.StatusUnauthorized,
	CodeOriginRefused:    http.StatusForbidden,
	CodeHostRefused:      http.StatusForbidden,
	CodeForbidden:        http.StatusForbidden,
	CodeNotFound:         http.StatusNotFound,
	CodeTxNotFound:       http.StatusNotFound,
	CodeProducerNotFound: http.StatusNotFound,
	CodeTopicNotFound:    http.StatusNotFound,
	CodeGroupNotFound:    http.StatusNotFound,
	CodeTokenNotFound:    http.StatusNotFound,
	CodeMethodNotAllowed: http.StatusMethodNotAllowed,
	CodeRequestTimeout:   http.StatusRequestTimeout,
	CodeTxIDTaken:        http.StatusConflict,
	CodeAlreadyDecided:   http.StatusConflict,
	CodeNotRepairable:    http.StatusConflict,
	CodeNoConflict:       http.StatusConflict,
	CodeNotCancellable:   http.StatusConflict,
	CodeProducerInUse:    http.StatusConflict,
	CodePushGroup:        http.StatusConflict,
	CodeFenceElsewhere:   http.StatusConflict,
	CodeTooLarge:         http.StatusRequestEntityTooLarge,
	CodeTooManyPending:   http.StatusTooManyRequests,
	CodeOverloaded:       http.StatusTooManyRequests,
	CodeCorruptData:      http.StatusInternalServerError,
	CodeInternal:         http.StatusInternalServerError,
	CodeUnavailable:      http.StatusServiceUnavailable,
	CodeDiskLow:          http.StatusInsufficientStorage,

	CodeNamespaceNotFound: http.StatusNotFound,
	CodeNamespaceFull:     http.StatusInsufficientStorage,
}

// Problemf makes the problem for a code. The detail names the cause and the remedy.
func Problemf(code, format string, args ...any) *Problem {
	status := statusOfCode[code]
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// FieldProblemf is Problemf for a fault in one field, whose name opens the detail.
func FieldProblemf(code, field, format string, args ...any) *Problem {
	problem := Problemf(code, "%s %s", field, fmt.Sprintf(format, args...))
	problem.Field = field
	return problem
}

// Invalidf is the problem for a field that is missing or out of range.
func Invalidf(field, format string, args ...any) *Problem {
	return FieldProblemf(CodeInvalidRequest, field, format, args...)
}

func (p *Problem) Error() string { return p.Code + ": " + p.Detail }
