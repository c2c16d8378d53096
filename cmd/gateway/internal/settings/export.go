package settings

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/internal/access"
)

// Export writes every producer, topic and group, as Read takes them.
func Export(ctx context.Context, gateway *client.Client, out io.Writer) error {
	producers, topics := fields{}, map[string]fields{}
	for producer, err := range gateway.Producers(ctx) {
		settings, err := exported[api.ProducerSettings](producer, err)
		if err != nil {
			return err
		}
		if len(settings) > 0 || producer.Name != api.DefaultProducer {
			producers[producer.Name] = settings
		}
	}
	for topic, err := range gateway.Topics(ctx) {
		if topics[topic.Name], err = exported[api.TopicSettings](topic, err); err != nil {
			return err
		}
	}
	for group, err := range gateway.Groups(ctx) {
		settings, err := exported[api.GroupSettings](group, err)
		if err != nil {
			return err
		}
		// A pause is an operator's, for the moment. An offset or a time means nothing in another log.
		if delete(settings, "paused"); group.From != "latest" {
			delete(settings, "from")
		}
		if topic := topics[group.Topic]; topic != nil { // else it is newer than the list of topics
			if topic[groupsField] == nil {
				topic[groupsField] = fields{}
			}
			topic[groupsField].(fields)[group.Name] = settings
		}
	}
	var document yaml.Node
	if err := document.Encode(fields{"producers": producers, "topics": topics}); err != nil {
		return err
	}
	listsOnOneLine(&document)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&document), encoder.Close())
}

// exported is the settings of an item of a list. The API has already hidden secrets and headers' values.
func exported[Settings any](shown any, err error) (fields, error) {
	if err != nil {
		return nil, err
	}
	settings, err := settingsOf[Settings](shown)
	if err != nil {
		return nil, err
	}
	for name, value := range settings {
		if number, isNumber := value.(float64); isNumber && number == math.Trunc(number) {
			settings[name] = int64(number) // or a size would be written as 1e+09
		}
	}
	return settings, rewrite(settings, func(t text) (string, error) {
		if t.url {
			t.value = access.HideQuery(t.value)
		}
		return strings.ReplaceAll(t.value, "${", "$${"), nil
	})
}

func listsOnOneLine(node *yaml.Node) {
	if node.Kind == yaml.SequenceNode {
		node.Style = yaml.FlowStyle
	}
	for _, child := range node.Content {
		listsOnOneLine(child)
	}
}
