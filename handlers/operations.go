package handlers

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
)

// operation is what the spec says of a route that the generated code does not enforce.
type operation struct {
	ID         string      `yaml:"operationId"`
	Parameters []parameter `yaml:"parameters"`
	Access     []string    `yaml:"x-access"`

	takesTicket bool
	refusal     error
}

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name     string `yaml:"name"`
	Required bool   `yaml:"required"`
	Schema   struct {
		Type string `yaml:"type"`
	} `yaml:"schema"`
}

// readOperations relies on the spec giving path parameters with the path, so
// that an operation's own are all in the query.
func readOperations(text []byte) ([]*operation, error) {
	var spec struct {
		Paths      map[string]struct{ Get, Put, Post, Delete, Patch, Head, Options, Trace *operation }
		Components struct{ Parameters map[string]parameter }
	}
	if err := yaml.Unmarshal(text, &spec); err != nil {
		return nil, fmt.Errorf("read the embedded spec: %w", err)
	}
	var operations []*operation
	for _, methods := range spec.Paths {
		operations = append(operations, methods.Get, methods.Put, methods.Post, methods.Delete, methods.Patch, methods.Head, methods.Options, methods.Trace)
	}
	operations = slices.DeleteFunc(operations, func(o *operation) bool { return o == nil })
	for _, o := range operations {
		for i, p := range o.Parameters {
			if p.Ref != "" {
				o.Parameters[i] = spec.Components.Parameters[path.Base(p.Ref)]
			}
		}
		if err := o.readAccess(); err != nil {
			return nil, err
		}
	}
	return operations, nil
}

// checkQuery refuses a query parameter that is unknown, repeated, missing or of the wrong type.
func (o *operation) checkQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if raw := c.Request().URL.RawQuery; raw != "" || len(o.Parameters) > 0 {
			if err := o.checkParameters(raw); err != nil {
				return err
			}
		}
		return next(c)
	}
}

func (o *operation) checkParameters(rawQuery string) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return api.Problemf(api.CodeInvalidRequest, "the query string is malformed (%.100s): percent-encode its values", err)
	}
	names := make([]string, len(o.Parameters))
	for i, p := range o.Parameters {
		names[i] = p.Name
	}
	for name := range query {
		if !slices.Contains(names, name) {
			return api.Invalidf(fmt.Sprintf("%.100s", name), "is not a query parameter of this route, which takes %s", cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	for _, p := range o.Parameters {
		if err := p.check(query[p.Name]); err != nil {
			return err
		}
	}
	return nil
}

func (p *parameter) check(values []string) error {
	switch {
	case len(values) == 0 && p.Required:
		return api.Invalidf(p.Name, "is missing: add it to the query")
	case len(values) == 0:
		return nil
	case len(values) > 1:
		return api.Invalidf(p.Name, "is given %d times: keep one", len(values))
	}
	if _, err := strconv.Atoi(values[0]); err != nil && p.Schema.Type == "integer" {
		return api.Invalidf(p.Name, "is %.40q: give a whole number", values[0])
	}
	if _, err := strconv.ParseBool(values[0]); err != nil && p.Schema.Type == "boolean" {
		return api.Invalidf(p.Name, "is %.40q: give true or false", values[0])
	}
	return nil
}
