package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/internal/strictjson"
)

// Send publishes one message, or stores it as a half.
type Send struct {
	Topic string  `arg:"" help:"The topic to send to."`
	Body  *string `arg:"" optional:"" help:"The body, as JSON. With neither this nor --file, standard input is read."`

	File        string   `short:"f" env:"-" help:"Read the body from this file."`
	Text        bool     `env:"-" xor:"form" help:"Send the body as a JSON string."`
	Binary      bool     `env:"-" xor:"form" help:"Send the body's bytes as they are."`
	Half        bool     `env:"-" help:"Leave it undecided, for 'gateway tx resolve'."`
	Key         string   `env:"-" help:"The business key."`
	OrderingKey string   `env:"-" help:"Messages that share it keep their order."`
	Tag         string   `env:"-" help:"What groups and tails filter on."`
	Header      []string `short:"H" env:"-" sep:"none" placeholder:"NAME=VALUE" help:"A header. May be repeated."`
	Delay       *string  `env:"-" xor:"timing" help:"How long after the commit it is delivered."`
	DeliverAt   *string  `env:"-" xor:"timing" placeholder:"TIME" help:"When it is delivered, such as 2027-01-02T09:30:00Z."`
	TxID        *string  `env:"-" help:"Names this attempt, and makes the command safe to repeat."`
	Producer    *string  `env:"-" help:"A registered producer."`
	CheckAfter  *string  `env:"-" help:"Age of the half at its first check."`
	Remote
	Output
}

func (s *Send) Validate(parsed *kong.Context) error {
	if s.Body != nil && s.File != "" {
		return errors.New("there is both a body and --file: give one")
	}
	return s.Remote.Validate(parsed)
}

func (s *Send) Run(ctx context.Context) error {
	half, err := s.half()
	if err != nil {
		return oneLine(err)
	}
	var inDoubt string
	err = s.with(patience, func(gateway *client.Client) error {
		store := gateway.Publish
		if s.Half {
			store = gateway.Half
		}
		stored, err := store(ctx, half)
		if errors.Is(err, client.ErrUnavailable) || errors.Is(err, context.Canceled) {
			inDoubt = stored.TxID
		}
		if err != nil {
			return err
		}
		return s.printOutcome(stored)
	})
	if inDoubt != "" {
		return fmt.Errorf("%w; repeat with --tx-id %s, in case it was stored", err, inDoubt)
	}
	return err
}

func (s *Send) half() (half api.Half, err error) {
	half = api.Half{
		Topic: s.Topic, Key: s.Key, OrderingKey: s.OrderingKey, Tag: s.Tag, Headers: api.Headers{},
		Delay: s.Delay, DeliverAt: s.DeliverAt, TxID: s.TxID, Producer: s.Producer, CheckAfter: s.CheckAfter,
	}
	for _, header := range s.Header {
		name, value, paired := strings.Cut(header, "=")
		if _, repeated := half.Headers[name]; !paired || repeated {
			return half, fmt.Errorf("--header is %q: give NAME=VALUE, and each name once", header)
		}
		half.Headers[name] = value
	}
	content, err := s.read()
	switch {
	case err != nil:
	case s.Binary:
		half.BodyBase64 = content
	case !utf8.Valid(content):
		err = errors.New("the body is not UTF-8 text: save it as UTF-8, or add --binary")
	case s.Text:
		half.Body, err = json.Marshal(strings.TrimPrefix(string(content), "\ufeff"))
	default:
		if half.Body, err = jsonBody(content); err != nil {
			err = fmt.Errorf("%w, or add --text to send a string", err)
		}
	}
	return half, err
}

func (s *Send) read() ([]byte, error) {
	source := os.Stdin
	switch {
	case s.Body != nil && *s.Body != "-":
		return []byte(*s.Body), nil
	case s.File != "" && s.File != "-":
		file, err := os.Open(s.File)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	case s.Body == nil && s.File == "":
		if input, err := source.Stat(); err == nil && input.Mode()&os.ModeCharDevice != 0 {
			return nil, errors.New("there is no body: give it after the topic, with --file, or through a pipe")
		}
	}
	content, err := io.ReadAll(io.LimitReader(source, api.MaxRequestBytes+1))
	if len(content) > api.MaxRequestBytes {
		return nil, fmt.Errorf("the body is too large: keep it within %d bytes", api.MaxBodyBytes)
	}
	return content, err
}

// jsonBody drops what editors put around a JSON value.
func jsonBody(content []byte) (body json.RawMessage, err error) {
	if err := json.Unmarshal(strictjson.Trim(content), &body); err != nil {
		return nil, fmt.Errorf("the body is not JSON (%w): check its quotes", err)
	}
	return body, nil
}
