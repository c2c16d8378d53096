package api

// The types of WebSocket frame.
const (
	FrameReady     = "ready"
	FrameMessages  = "messages"
	FrameHeartbeat = "heartbeat"
	FrameGap       = "gap"
	FrameUnjudged  = "unjudged"
	FrameError     = "error"
	FrameDone      = "done"

	FrameAck    = "ack"
	FrameNack   = "nack"
	FrameExtend = "extend"
	// FrameDrain asks for no more messages, so that a member can finish those it
	// holds and close with no attempt spent. None follows its done frame.
	FrameDrain = "drain"
)

// Why a tail cannot resume where it asked.
const (
	GapRetention = "retention"
	GapEpoch     = "epoch"
)

// GatewayFrame is any frame that the gateway sends. Type says which fields are set.
type GatewayFrame struct {
	Type     string     `json:"type"`
	Topic    string     `json:"topic,omitzero"`
	Group    string     `json:"group,omitzero"`
	Epoch    string     `json:"epoch,omitzero"`
	Reason   string     `json:"reason,omitzero"`
	Next     int64      `json:"next,omitzero"`
	Offset   int64      `json:"offset,omitzero"`
	Messages []Delivery `json:"messages,omitzero"`
	Code     string     `json:"code,omitzero"`
	Detail   string     `json:"detail,omitzero"`
	Ref      *string    `json:"ref,omitzero"`
	// AckTimeout, in a group's ready and messages frames, tells a member how often to extend.
	AckTimeout string `json:"ackTimeout,omitzero"`
}

// ConsumerFrame is an ack, nack, extend or drain. Delay, Reason, Dead and Snooze are for a nack.
type ConsumerFrame struct {
	Type     string   `json:"type"`
	Receipts []string `json:"receipts,omitzero"`
	Delay    *string  `json:"delay,omitzero"`
	Reason   string   `json:"reason,omitzero"`
	Dead     bool     `json:"dead,omitzero"`
	Snooze   bool     `json:"snooze,omitzero"`
	Ref      *string  `json:"ref,omitzero"`
}
