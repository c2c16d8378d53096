package gateway

import (
	"bytes"
	"net/http"
	"net/http/httptest"

	"github.com/halfway/halfway/bench/internal/load"
)

// ConsumeByPush has every message pushed to an endpoint that notes its arrival and answers 204.
func (g *Gateway) ConsumeByPush(l *load.Load, push Object) error {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := frameBuffers.Get().(*bytes.Buffer)
		defer frameBuffers.Put(body)
		body.Reset()
		_, err := body.ReadFrom(r.Body)
		if err == nil {
			_, _, err = accept(l, nil, body.Bytes(), nil)
		}
		if err != nil {
			l.Fail(err)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	l.Spawn(func() error {
		<-l.Ctx.Done()
		endpoint.Close()
		return nil
	})
	push["url"] = endpoint.URL
	return g.PutGroup(l.TopicList, load.GroupName, Object{"push": push})
}
