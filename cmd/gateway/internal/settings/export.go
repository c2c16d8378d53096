package settings

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/internal/access"
)

// Export writes every producer, topic and group, as Read takes them.
func Export(ctx context.Context, gateway *client.Client, out io.Writer) error {
	producers, topics := map[string]fields{}, map[string]fields{}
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
	var document bytes.Buffer
	if err := errors.Join(writeSection(&document, "producers", producers), writeSection(&document, "topics", topics)); err != nil {
		return err
	}
	_, err := document.WriteTo(out)
	return err
}

// writeSection encodes each resource apart, in order of name. An encoder keeps
// all that it has written, at many times the size, so one for the whole is slow.
func writeSection(document *bytes.Buffer, title string, resources map[string]fields) error {
	if len(resources) == 0 {
		document.WriteString(title + ": {}\n")
		return nil
	}
	document.WriteString(title + ":\n")
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(fields{title: fields{name: resources[name]}}), encoder.Close()); err != nil {
			return err
		}
		document.Write(bytes.TrimPrefix(text.Bytes(), []byte(title+":\n")))
	}
	return nil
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
	err = rewrite(settings, func(t text) (string, error) {
		if t.url {
			t.value = access.HideQuery(t.value)
		}
		return strings.ReplaceAll(t.value, "${", "$${"), nil
	})
	listsOnOneLine(settings)
	return settings, err
}

// oneLine is a list that is written as [a, b].
type oneLine []any

func (list oneLine) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range list {
		text, isText := item.(string)
		if !isText {
			return []any(list), nil
		}
		element := new(yaml.Node)
		element.SetString(text)
		node.Content = append(node.Content, element)
	}
	return node, nil
}

func listsOnOneLine(settings fields) {
	for name, value := range settings {
		if list, isList := value.([]any); isList {
			settings[name] = oneLine(list)
		}
	}
}
