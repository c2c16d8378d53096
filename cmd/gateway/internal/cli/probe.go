package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/cmd/gateway/internal/probe"
	"github.com/halfway/halfway/txn"
)

// Probe tests a check endpoint.
type Probe struct {
	URL          string            `arg:"" help:"The check URL."`
	Secret       string            `env:"HALFWAY_CHECK_SECRET" help:"The producer's whsec_ secret."`
	Header       map[string]string `short:"H" env:"-" mapsep:"none" placeholder:"NAME=VALUE" help:"One of the producer's checkHeaders. Repeatable."`
	CheckTimeout string            `default:"${checkTimeout}" help:"Time allowed for one call."`
	Committed    string            `env:"-" placeholder:"TXID" help:"Also expect commit for this id. Its local transaction must have committed already."`
	Producer     string            `env:"-" default:"default" help:"The producer that the endpoint answers for."`
	Topic        string            `env:"-" default:"probe" help:"Topic of the made-up message."`
	Body         string            `env:"-" default:"{}" help:"JSON body of the made-up message."`
	Output

	target probe.Target
}

// Validate makes a bad flag a usage error, whose exit code is none of the verdicts'.
func (p *Probe) Validate() error {
	if p.URL == "" {
		return errors.New("the URL is empty: give the producer's check URL")
	}
	settings, badSettings := txn.ParseProducerSettings(api.ProducerSettings{CheckURL: p.URL, Secret: p.Secret, CheckHeaders: p.Header, CheckTimeout: &p.CheckTimeout})
	body, badBody := jsonBody([]byte(p.Body))
	var badID error
	if p.Committed != "" {
		badID = api.CheckName("--committed", p.Committed)
	}
	p.target = probe.Target{
		URL: settings.CheckURL, Secret: settings.Secret, Headers: settings.CheckHeaders, Timeout: settings.CheckTimeout,
		Producer: p.Producer, Topic: p.Topic, Body: body, Committed: p.Committed,
	}
	return oneLine(cmp.Or(badSettings, badBody, badID, api.CheckName("--producer", p.Producer), api.CheckName("--topic", p.Topic)))
}

func (p *Probe) Run(ctx context.Context) error {
	report := probe.Run(ctx, p.target)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	err := p.print(report, func(out *table) {
		for _, finding := range report.Findings {
			out.row(string(finding.Result), finding.Test+": "+finding.Detail)
			if finding.Remedy != "" {
				out.row("", "  "+finding.Remedy)
			}
		}
		if report.Sound {
			out.row()
			out.row("No test failed. A probe cannot see whether a slow local transaction may still commit after a rollback answer: the fence rules that out.")
		}
	})
	switch {
	case !report.Reached:
		return exitStatus{errors.New("the check endpoint did not answer"), 2}
	case !report.Sound:
		return errors.New("the check endpoint is not sound")
	}
	return err
}
