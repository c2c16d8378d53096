package fencerun

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// Remote is a Gateway over HTTP, with the client's token and for its producer.
type Remote struct{ Client *client.Client }

// Relay implements Gateway. It writes the JSON by hand, since an encoder would reformat the bodies.
func (r Remote) Relay(ctx context.Context, rows []api.FenceRow) ([]api.Result, error) {
	body := jsontext.Value(`{"producer":"` + r.Client.Producer() + `","rows":[`)
	for _, row := range rows {
		body = append(append(append(body, `{"txId":"`+row.TxID+`","half":`...), row.Half...), "},"...)
	}
	var answer api.BatchResults
	err := r.Client.Do(ctx, http.MethodPost, "/fence/relay", append(body[:len(body)-1], "]}"...), &answer)
	return answer.Results, err
}

// LookUp implements Gateway.
func (r Remote) LookUp(ctx context.Context, txIDs []string) (found api.FenceFound, err error) {
	err = r.Client.Do(ctx, http.MethodPost, "/fence/lookup", api.FenceLookup{TxIds: txIDs}, &found)
	return found, err
}

// Committed implements Gateway.
func (r Remote) Committed(ctx context.Context, cursor string) (list api.TransactionList, err error) {
	query := url.Values{"producer": {r.Client.Producer()}, "state": {string(api.StateCommitted)}, "limit": {"1000"}}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	err = r.Client.Do(ctx, http.MethodGet, "/tx?"+query.Encode(), nil, &list)
	return list, err
}

// Work implements Gateway.
func (r Remote) Work(ctx context.Context) (work api.FenceWork, err error) {
	err = r.Client.Do(ctx, http.MethodPost, "/producers/"+r.Client.Producer()+"/fence/work", nil, &work)
	return work, err
}

// Report implements Gateway.
func (r Remote) Report(ctx context.Context, report api.FenceReport) error {
	return r.Client.Do(ctx, http.MethodPost, "/producers/"+r.Client.Producer()+"/fence/report", report, nil)
}
