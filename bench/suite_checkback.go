package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/halfway/halfway/bench/internal/report"
)

func undecided(uint64) string { return "" }

func fixedFields(fields string) func([]byte, uint64) []byte {
	return func(dst []byte, _ uint64) []byte { return append(dst, fields...) }
}

// checkEndpoint gives one answer to every check. The caller must close it.
func checkEndpoint(decision string) *httptest.Server {
	answer := fmt.Appendf(nil, `{"decision":%q}`, decision)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			_, _ = w.Write(answer)
		}
	}))
}

func checkbackSuite(s *site) error {
	sh := s.opts.shape()
	title := fmt.Sprintf("Resolving %s overdue halves: %s", whole(s.opts.Overdue), sh)
	results, err := s.compare(title, []trial{
		singleRow.trial(sh),
		{"checks", fmt.Sprintf("By webhook, %d calls at a time", s.opts.CheckConcurrency), resolveOverdue},
	}, rateColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("By webhook / single calls", results.Ratio("checks", singleRow.name, throughput), 0.5))
	return nil
}

// resolveOverdue piles up halves for a producer with no check URL, and then gives it one.
func resolveOverdue(s *site) (report.Figures, error) {
	g, err := openGateway(s)
	if err != nil {
		return nil, err
	}
	sh := s.opts.shape().withTopics()
	producer := sh.prefix + "silent"
	path := "/producers/" + producer
	if err := g.call(http.MethodPut, path, object{}, nil); err != nil {
		return nil, err
	}
	sh.decision, sh.fields = undecided, fixedFields(fmt.Sprintf(`"producer":%q,"checkAfter":"1ms",`, producer))
	if err := g.fill(s, sh, s.opts.Overdue); err != nil {
		return nil, err
	}
	endpoint := checkEndpoint("commit")
	defer endpoint.Close()
	return g.system().consumeStored(s, sh, s.opts.Overdue, func(l *load) error {
		if err := g.consumeBySocket(l); err != nil {
			return err
		}
		settings := object{"checkUrl": endpoint.URL, "checkConcurrency": s.opts.CheckConcurrency}
		if err := g.call(http.MethodPut, path, settings, nil); err != nil {
			return err
		}
		return g.call(http.MethodPost, path+"/recheck", nil, nil)
	})
}
