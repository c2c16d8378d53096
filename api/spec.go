// Package api is the gateway's wire format: the OpenAPI spec, the models
// generated from it, the WebSocket frames and the error codes. Clients import
// it, so it imports no server package.
package api

import _ "embed"

//go:generate go tool oapi-codegen -config models.cfg.yaml openapi.yaml

// OpenAPI is the spec of the HTTP interface, in YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte

// AsyncAPI is the spec of the WebSocket frames, in YAML.
//
//go:embed asyncapi.yaml
var AsyncAPI []byte
