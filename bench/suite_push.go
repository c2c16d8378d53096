package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/halfway/halfway/bench/internal/report"
)

// pushSuite measures delivery by push from a backlog, at the default concurrency, and then with the producers running too.
func pushSuite(s *site) error {
	sh := s.opts.shape(shortTime)
	results, err := s.compare("Push to a constant endpoint: "+sh.String(), []trial{
		singleRow.trial(sh),
		{"backlog", fmt.Sprintf("Pushing %s stored messages, 16 calls at a time", whole(s.opts.Pushed)), pushBacklog},
		{"live", fmt.Sprintf("Single calls, consumed by push, %d calls at a time", standardProducers), pushLive},
	}, rateColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("Push / single calls", results.Ratio("backlog", singleRow.name, throughput), 0.8))
	return nil
}

func pushBacklog(s *site) (report.Figures, error) {
	g, err := openGateway(s)
	if err != nil {
		return nil, err
	}
	sh := s.opts.shape(shortTime).withTopics()
	if err := g.fill(s, sh, s.opts.Pushed); err != nil {
		return nil, err
	}
	return g.system().consumeStored(s, sh, s.opts.Pushed, func(l *load) error { return g.consumeByPush(l, object{}) })
}

func pushLive(s *site) (report.Figures, error) {
	sh := s.opts.shape(shortTime)
	g, err := openGateway(s, retentionFlags(sh)...)
	if err != nil {
		return nil, err
	}
	sys := g.system()
	sys.consume = func(l *load) error { return g.consumeByPush(l, object{"concurrency": standardProducers}) }
	return sys.measure(s, sh)
}

// consumeByPush has every message pushed to an endpoint that notes its arrival and answers 204.
func (g *gateway) consumeByPush(l *load, push object) error {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := frameBuffers.Get().(*bytes.Buffer)
		defer frameBuffers.Put(body)
		body.Reset()
		_, err := body.ReadFrom(r.Body)
		if err == nil {
			_, _, err = l.accept(nil, body.Bytes(), nil)
		}
		if err != nil {
			l.fail(err)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	l.spawn(func() error {
		<-l.ctx.Done()
		endpoint.Close()
		return nil
	})
	push["url"] = endpoint.URL
	return g.putGroup(l.topicList, groupName, object{"push": push})
}
