package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/halfway/halfway/api"
)

// Me returns the name and the rights of the client's token.
func (c *Client) Me(ctx context.Context) (api.Caller, error) {
	return request[api.Caller](ctx, c, http.MethodGet, route{path: "/me"}, nil)
}

// fullPages saves round trips in a list of small items.
func fullPages() url.Values { return queryOf("limit", strconv.Itoa(api.MaxPageItems)) }

// Producers lists the producers by name. An error ends it.
func (c *Client) Producers(ctx context.Context) iter.Seq2[api.Producer, error] {
	return list[api.Producer](ctx, c, route{path: "/producers"}, fullPages())
}

// Topics lists the topics by name. An error ends it.
func (c *Client) Topics(ctx context.Context) iter.Seq2[api.Topic, error] {
	return list[api.Topic](ctx, c, route{path: "/topics"}, fullPages())
}

// Groups lists the groups of every topic. An error ends it.
func (c *Client) Groups(ctx context.Context) iter.Seq2[api.Group, error] {
	return list[api.Group](ctx, c, route{path: "/groups"}, fullPages())
}

// PatchProducer changes only the settings that the patch names. A nil value brings back the default.
func (c *Client) PatchProducer(ctx context.Context, name string, patch api.Patch) (api.Producer, error) {
	return request[api.Producer](ctx, c, http.MethodPatch, producerRoute(name), patch)
}

// PatchTopic is PatchProducer for a topic.
func (c *Client) PatchTopic(ctx context.Context, topic string, patch api.Patch) (api.Topic, error) {
	return request[api.Topic](ctx, c, http.MethodPatch, route{}.named("/topics/", "topic", topic), patch)
}

// PatchGroup is PatchProducer for a group.
func (c *Client) PatchGroup(ctx context.Context, topic, group string, patch api.Patch) (api.Group, error) {
	return request[api.Group](ctx, c, http.MethodPatch, groupRoute(topic, group), patch)
}

// ProducerSecret returns what a producer's checks are signed with.
func (c *Client) ProducerSecret(ctx context.Context, name string) (api.Secret, error) {
	return request[api.Secret](ctx, c, http.MethodGet, producerRoute(name).to("/secret"), nil)
}

// RotateProducerSecret replaces a producer's secret. For a day, checks are signed with the old one too.
func (c *Client) RotateProducerSecret(ctx context.Context, name string, to api.Rotation) (api.Secret, error) {
	return request[api.Secret](ctx, c, http.MethodPost, producerRoute(name).to("/rotate"), to)
}

// PushSecret is ProducerSecret for a push group.
func (c *Client) PushSecret(ctx context.Context, topic, group string) (api.Secret, error) {
	return request[api.Secret](ctx, c, http.MethodGet, groupRoute(topic, group).to("/secret"), nil)
}

// RotatePushSecret is RotateProducerSecret for a push group.
func (c *Client) RotatePushSecret(ctx context.Context, topic, group string, to api.Rotation) (api.Secret, error) {
	return request[api.Secret](ctx, c, http.MethodPost, groupRoute(topic, group).to("/rotate"), to)
}
