package gateway

import (
	"net/http"

	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/site"
)

// FenceInsert is the statement that a producer adds to its transaction.
const FenceInsert = "INSERT INTO halfway_fence (tx_id, outcome) VALUES ($1, 'commit')"

// A Fenced runs one producer's fence, and counts its database as a server.
type Fenced struct{ *Gateway }

// StartFenced returns once the table is there.
func StartFenced(s *site.Site, producer string, db postgres.Database, args ...string) (f Fenced, err error) {
	if f.Gateway, err = Start(s, append(args, "--fence", producer+"="+db.URL)...); err != nil {
		return f, err
	}
	f.PIDs = append(f.PIDs, db.PID)
	if err := s.Await(func() error { return db.Run(s.Ctx, "SELECT FROM halfway_fence") }); err != nil {
		return f, err
	}
	// A new gateway compares itself with the table once, which would be over long before a real table had filled.
	return f, f.Call(http.MethodDelete, "/producers/"+producer+"/reconcile", nil, nil)
}
