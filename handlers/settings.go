package handlers

import (
	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/internal/strictjson"
)

// readSettings also takes the other fields of Shown, and ignores them, so that
// the answer to a GET can be sent back.
func readSettings[Settings, Shown any](body []byte) (sent Settings, err error) {
	if err = strictjson.Decode(body, new(Shown)); err == nil {
		err = strictjson.DecodeKnown(body, &sent)
	}
	return sent, err
}

func decodeSettings[Settings, Shown any](s *server, c echo.Context) (sent Settings, err error) {
	err = s.withBody(c, false, func(body []byte) (err error) {
		sent, err = readSettings[Settings, Shown](body)
		return err
	})
	return sent, err
}

func (s *server) decodePatch(c echo.Context) (patch strictjson.Object, err error) {
	err = s.withBody(c, false, func(body []byte) (err error) {
		patch, err = strictjson.DecodePatch(body)
		return err
	})
	return patch, err
}

// patched merges a patch into what a GET shows, and reads the result as a PUT would.
// This works for any settings, as long as a PUT of a GET's answer changes nothing.
func patched[Settings, Shown any](current any, patch strictjson.Object) (none Settings, err error) {
	settings, err := strictjson.Explicit(current)
	if err == nil {
		err = settings.Merge(patch)
	}
	if err != nil {
		return none, err
	}
	body, err := json.Marshal(settings, json.Deterministic(true))
	if err != nil {
		return none, err
	}
	return readSettings[Settings, Shown](body)
}
