package main

import "net/http"

const fenceInsert = "INSERT INTO halfway_fence (tx_id, outcome) VALUES ($1, 'commit')"

// A fencedGateway runs the default producer's fence, and counts its database as a server.
type fencedGateway struct{ *gateway }

func startFenced(s *site, db database, args ...string) (f fencedGateway, err error) {
	if f.gateway, err = startGateway(s, append(args, "--fence", "default="+db.url)...); err != nil {
		return f, err
	}
	f.pids = append(f.pids, db.pid)
	if err := s.await(func() error { return db.run(s.ctx, "SELECT FROM halfway_fence") }); err != nil {
		return f, err
	}
	// A new gateway compares itself with the table once, which would be over long before a real table had filled.
	return f, f.call(http.MethodDelete, "/producers/default/reconcile", nil, nil)
}

// produceAround sends a half, runs the local transaction, and finishes with a request to /tx/{id} and the suffix.
func (f fencedGateway) produceAround(l *load, local func(t turn, txID string) error, method, suffix string, body []byte) error {
	return l.produce(l.producers, 1, func() (transact, error) {
		conn, err := f.dial(l.ctx)
		var half []byte
		return func(t turn) error {
			half = l.appendHalf(half[:0], t.first)
			reply, err := conn.Do(http.MethodPost, halfPath, half, http.StatusCreated)
			if err != nil {
				return err
			}
			id, _ := nextString(reply, txIDField)
			if err := local(t, string(id)); err != nil {
				return err
			}
			_, err = conn.Do(method, []byte("/tx/"+string(id)+suffix), body, http.StatusOK)
			return err
		}, err
	})
}
