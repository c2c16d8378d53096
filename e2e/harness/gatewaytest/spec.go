package gatewaytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
)

// Spec is the OpenAPI spec, with every object closed: a field that it does not
// describe fails the test that meets it.
var Spec = sync.OnceValue(func() *openapi3.T { return loadClosed(api.OpenAPI) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadClosed(document []byte) *openapi3.T {
	spec := must(openapi3.NewLoader().LoadFromData(document))
	spec.Servers = nil
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return spec
}

type components struct {
	Schemas  map[string]any
	Messages map[string]struct {
		Payload struct {
			Ref string `yaml:"$ref"`
		}
	}
}

func componentsOf(document []byte) components {
	var parsed struct{ Components components }
	return must(&parsed, yaml.Unmarshal(document, &parsed)).Components
}

// frameSchemas holds the schema of each type of frame in api/asyncapi.yaml. They
// refer to OpenAPI's, so the two sets are loaded as one document.
var frameSchemas = sync.OnceValue(func() map[string]*openapi3.Schema {
	frames := componentsOf(bytes.ReplaceAll(api.AsyncAPI, []byte("./openapi.yaml#"), []byte("#")))
	maps.Copy(frames.Schemas, componentsOf(api.OpenAPI).Schemas)
	both := loadClosed(must(json.Marshal(map[string]any{"openapi": "3.0.3", "components": map[string]any{"schemas": frames.Schemas}})))
	schemas := map[string]*openapi3.Schema{}
	for frameType, message := range frames.Messages {
		schemas[frameType] = both.Components.Schemas[path.Base(message.Payload.Ref)].Value
	}
	return schemas
})

// CheckFrame says how a frame departs from api/asyncapi.yaml, if it does.
func CheckFrame(text []byte) error {
	var frame struct{ Type string }
	if err := json.Unmarshal(text, &frame); err != nil {
		return err
	}
	schema := frameSchemas()[frame.Type]
	if schema == nil {
		return fmt.Errorf("no frame has the type %q", frame.Type)
	}
	return checkJSON(schema, text)
}

func checkJSON(schema *openapi3.Schema, text []byte) error {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a body may hold numbers that no float can
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	return schema.VisitJSON(value)
}
