package api_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestTheSpecAndItsExamplesAreValid(t *testing.T) {
	require.NoError(t, gatewaytest.Spec().Validate(t.Context()))
}

func TestEveryErrorCodeIsDescribedInTheSpec(t *testing.T) {
	source, err := os.ReadFile("problem.go")
	require.NoError(t, err)
	var described string
	for _, response := range gatewaytest.Spec().Components.Responses {
		described += *response.Value.Description
	}
	codes := regexp.MustCompile(`Code\w+ += "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	require.NotEmpty(t, codes)
	for _, code := range codes {
		assert.Contains(t, described, "`"+code[1]+"`")
		assert.NotZero(t, api.Problemf(code[1], "any").Status, code[1])
	}
}

func TestEveryFrameHasAValidExample(t *testing.T) {
	var spec struct {
		Components struct {
			Messages map[string]struct {
				Examples []struct{ Payload map[string]any }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(api.AsyncAPI, &spec))
	require.NotEmpty(t, spec.Components.Messages)
	for frameType, message := range spec.Components.Messages {
		example := message.Examples[0].Payload
		check := func() error {
			frame, err := json.Marshal(example)
			require.NoError(t, err)
			return gatewaytest.CheckFrame(frame)
		}
		assert.Equal(t, frameType, example["type"])
		assert.NoError(t, check(), frameType)
		example["undescribed"] = true
		assert.Error(t, check(), frameType)
	}
}
