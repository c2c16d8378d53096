package handlers

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
)

// sentNamespaceSettings is api.NamespaceSettings as users send it, where maxBytes may have a unit.
type sentNamespaceSettings struct {
	MaxBytes *maxBytes `json:"maxBytes"`
}

// limit is zero if there is none.
func (s sentNamespaceSettings) limit() (int64, error) {
	switch {
	case s.MaxBytes == nil:
		return 0, nil
	case *s.MaxBytes < 1:
		return 0, api.Invalidf("maxBytes", "is %d: give a positive size, or null in a PATCH for no limit", *s.MaxBytes)
	}
	return int64(*s.MaxBytes), nil
}

func (s *server) ListNamespaces(c echo.Context) error {
	listed, err := s.Namespaces.List()
	slices.SortFunc(listed, func(a, b api.ListedNamespace) int { return strings.Compare(a.Name, b.Name) })
	return answer(c, api.NamespaceList{Items: listed}, err)
}

// PutNamespace issues a token each time, so that a lost answer locks nobody out.
func (s *server) PutNamespace(c echo.Context, name string) error {
	var sent sentNamespaceSettings
	if err := cmp.Or(api.CheckName("name", name), s.decodeIfAny(c, &sent)); err != nil {
		return err
	}
	limit, err := sent.limit()
	if err == nil {
		err = s.Namespaces.Create(c.Request().Context(), name)
	}
	if err != nil {
		return err
	}
	return s.onOwner(c, name, sent, func(local *broker.Broker) (any, error) {
		if limit != 0 {
			if _, err := local.SetMaxBytes(limit); err != nil {
				return nil, err
			}
		}
		token, err := local.CreateNamespaceAdmin(name)
		return api.Namespace{Name: name, TokenID: token.ID, Token: token.Token}, err
	})
}

func (s *server) GetNamespace(c echo.Context, name string) error {
	return s.onOwner(c, name, nil, func(local *broker.Broker) (any, error) {
		usage, err := local.Usage()
		usage.Name = name
		return usage, err
	})
}

func (s *server) PatchNamespace(c echo.Context, name string) error {
	patch, err := s.decodePatch(c)
	if err != nil {
		return err
	}
	sent, err := patched[sentNamespaceSettings, sentNamespaceSettings](struct{}{}, patch)
	limit, badLimit := sent.limit()
	if err := cmp.Or(err, badLimit); err != nil {
		return err
	}
	return s.onOwner(c, name, patch, func(local *broker.Broker) (any, error) {
		usage, err := local.Usage()
		if len(patch) > 0 { // a namespace has one setting
			usage, err = local.SetMaxBytes(limit)
		}
		usage.Name = name
		return usage, err
	})
}

func (s *server) DeleteNamespace(c echo.Context, name string) error {
	if name == store.DefaultNamespace {
		return api.Invalidf("name", `is "default", which always exists: delete its topics, producers and tokens instead`)
	}
	if err := api.CheckName("name", name); err != nil {
		return err
	}
	return answerDone(c, s.Namespaces.Delete(c.Request().Context(), name))
}

// NoSuchNamespace is the 404 of the routes that name a namespace.
func NoSuchNamespace(name string) error {
	return api.Problemf(api.CodeNamespaceNotFound, "no namespace is named %q: GET /namespaces lists them", name)
}

// onOwner answers with what work makes of a namespace's broker, or passes the request
// to the gateway that has it. The request's body has been read, and sent takes its place.
func (s *server) onOwner(c echo.Context, name string, sent any, work func(*broker.Broker) (any, error)) error {
	if err := api.CheckName("name", name); err != nil {
		return err
	}
	local, forward, err := s.route(name)
	switch {
	case err != nil:
		return err
	case forward != nil:
		body, err := json.Marshal(sent)
		if err != nil {
			return err
		}
		request := c.Request()
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		return forward(c.Response(), request)
	case local == nil:
		return NoSuchNamespace(name)
	}
	defer local.Release()
	value, err := work(local)
	if err != nil {
		return local.Problem(err)
	}
	return answer(noStore(c), value, nil)
}
