package audit

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/api"
)

// listen hands each frame of one socket to handle, under the record's lock, and
// sends the frame that it returns, if any. It ends with the socket.
func (a *Audit) listen(ctx context.Context, query url.Values, handle func(api.GatewayFrame) *api.ConsumerFrame) error {
	dialer := websocket.Dialer{HandshakeTimeout: a.config.Timeout}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(a.anyURL(), "http")+"/ws?"+query.Encode(), a.header())
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for err == nil {
		var frame api.GatewayFrame
		var reply *api.ConsumerFrame
		_ = conn.NetConn().SetDeadline(time.Now().Add(a.config.Timeout))
		if err = conn.ReadJSON(&frame); err == nil {
			a.record.update(func() { reply = handle(frame) })
		}
		if reply != nil {
			err = conn.WriteJSON(reply)
		}
	}
	return err
}

// consume is one socket of the group. Its acks count once they are confirmed.
func (a *Audit) consume(ctx context.Context, topic string) error {
	r := &a.record
	// A delivery may cross its own ack, but not one confirmed before the socket opened.
	earlierAcks := a.Counts().Acks
	unconfirmed, refs := map[string][]*sighting{}, 0
	return a.listen(ctx, url.Values{"topic": {topic}, "group": {Group}, "window": {"256"}}, func(frame api.GatewayFrame) *api.ConsumerFrame {
		switch frame.Type {
		case api.FrameMessages:
			refs++
			ack := &api.ConsumerFrame{Type: api.FrameAck, Ref: new(strconv.Itoa(refs))}
			for _, delivery := range frame.Messages {
				ack.Receipts = append(ack.Receipts, delivery.Receipt)
				unconfirmed[*ack.Ref] = append(unconfirmed[*ack.Ref], r.offer(topic, delivery, earlierAcks))
			}
			return ack
		case api.FrameDone:
			r.confirm(unconfirmed[*frame.Ref])
			delete(unconfirmed, *frame.Ref)
		}
		return nil
	})
}

func (r *record) offer(topic string, delivery api.Delivery, earlierAcks int) *sighting {
	seen := r.see(topic, delivery)
	if seen.offered = true; seen.confirmedAt != 0 && seen.confirmedAt <= earlierAcks {
		r.breach("offset %d of %s was offered again after its ack was confirmed", delivery.Offset, topic)
	}
	return seen
}

func (r *record) confirm(acked []*sighting) {
	for _, seen := range acked {
		if seen.confirmedAt == 0 {
			r.counts.Acks++
			seen.confirmedAt = r.counts.Acks
		}
	}
}

// tail is one socket that resumes where the last one stopped.
func (a *Audit) tail(ctx context.Context, topic string) error {
	r := &a.record
	log := r.logs[topic]
	query := url.Values{"topic": {topic}, "from": {fmt.Sprint(log.tailNext)}}
	if log.epoch != "" {
		query.Set("epoch", log.epoch)
	}
	return a.listen(ctx, query, func(frame api.GatewayFrame) *api.ConsumerFrame {
		switch frame.Type {
		case api.FrameReady:
			log.epoch = frame.Epoch
		case api.FrameGap:
			r.breach("a tail of %s could not resume at offset %d: a gap (%s) up to %d", topic, log.tailNext, frame.Reason, frame.Next)
			log.tailNext = frame.Next
		}
		for _, delivery := range frame.Messages {
			if r.see(topic, delivery); delivery.Offset != log.tailNext {
				r.breach("a tail of %s got offset %d in place of %d", topic, delivery.Offset, log.tailNext)
			}
			log.tailNext = delivery.Offset + 1
			r.counts.Tailed++
		}
		return nil
	})
}
