package handlers

import (
	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
)

func address(topic, group string) queue.Address { return queue.Address{Topic: topic, Group: group} }

func (s *server) ListTopics(c echo.Context, params api.ListTopicsParams) error {
	return answerPage(c, params.Limit, params.Cursor, brokerOf(c).Topics)
}

func (s *server) GetTopic(c echo.Context, topic string) error {
	described, err := brokerOf(c).Topic(topic)
	return answer(c, described, err)
}

// These are the API's types as users send them, where maxBytes may have a unit.
type (
	sentTopicSettings struct {
		api.TopicSettings
		MaxBytes *maxBytes `json:"maxBytes"`
	}
	sentTopic struct {
		api.Topic
		MaxBytes *maxBytes `json:"maxBytes"`
	}
	maxBytes int64
)

func (s sentTopicSettings) settings() api.TopicSettings {
	s.TopicSettings.MaxBytes = (*int64)(s.MaxBytes)
	return s.TopicSettings
}

func (m *maxBytes) UnmarshalJSON(value []byte) error {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	size, err := api.ParseSize("maxBytes", text)
	*m = maxBytes(size)
	return err
}

func (s *server) PutTopic(c echo.Context, topic string, params api.PutTopicParams) error {
	sent, err := decodeSettings[sentTopicSettings, sentTopic](s, c)
	if err != nil {
		return err
	}
	put := brokerOf(c).PutTopic
	if params.DryRun {
		put = brokerOf(c).PreviewTopic
	}
	described, err := put(topic, sent.settings())
	return answer(c, described, err)
}

func (s *server) PatchTopic(c echo.Context, topic string, params api.PatchTopicParams) error {
	patch, err := s.decodePatch(c)
	if err != nil {
		return err
	}
	apply := brokerOf(c).PatchTopic
	if params.DryRun {
		apply = brokerOf(c).PreviewPatchTopic
	}
	described, err := apply(topic, func(current api.Topic) (api.TopicSettings, error) {
		sent, err := patched[sentTopicSettings, sentTopic](current, patch)
		return sent.settings(), err
	})
	return answer(c, described, err)
}

func (s *server) DeleteTopic(c echo.Context, topic string) error {
	return answerDone(c, brokerOf(c).DeleteTopic(topic))
}

func (s *server) ListAllGroups(c echo.Context, params api.ListAllGroupsParams) error {
	return answerPage(c, params.Limit, params.Cursor, showGroups(c, func(page broker.Page) (api.GroupList, error) {
		if params.Trouble != nil {
			return brokerOf(c).TroubledGroups(*params.Trouble, page)
		}
		return brokerOf(c).AllGroups(page)
	}))
}

func (s *server) ListGroups(c echo.Context, topic string, params api.ListGroupsParams) error {
	return answerPage(c, params.Limit, params.Cursor, showGroups(c, func(page broker.Page) (api.GroupList, error) {
		return brokerOf(c).Groups(topic, page)
	}))
}

func showGroups(c echo.Context, list func(broker.Page) (api.GroupList, error)) func(broker.Page) (api.GroupList, error) {
	return func(page broker.Page) (api.GroupList, error) {
		groups, err := list(page)
		for i := range groups.Items {
			groups.Items[i] = callOf(c).rights.ShowGroup(groups.Items[i])
		}
		return groups, err
	}
}

func (s *server) GetGroup(c echo.Context, topic, group string) error {
	described, err := brokerOf(c).Group(address(topic, group))
	return answer(c, callOf(c).rights.ShowGroup(described), err)
}

func (s *server) PutGroup(c echo.Context, topic, group string, params api.PutGroupParams) error {
	sent, err := decodeSettings[api.GroupSettings, api.Group](s, c)
	if err != nil {
		return err
	}
	put := brokerOf(c).PutGroup
	if params.DryRun {
		put = brokerOf(c).PreviewGroup
	}
	described, err := put(address(topic, group), sent)
	return answer(c, described, err)
}

func (s *server) PatchGroup(c echo.Context, topic, group string) error {
	patch, err := s.decodePatch(c)
	if err != nil {
		return err
	}
	described, err := brokerOf(c).PatchGroup(address(topic, group), func(current api.Group) (api.GroupSettings, error) {
		return patched[api.GroupSettings, api.Group](current, patch)
	})
	return answer(c, described, err)
}

func (s *server) GetPushSecret(c echo.Context, topic, group string) error {
	secret, err := brokerOf(c).PushSecret(address(topic, group))
	return answer(noStore(c), secret, err)
}

func (s *server) RotatePushSecret(c echo.Context, topic, group string) error {
	var sent api.Rotation
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	secret, err := brokerOf(c).RotatePushSecret(address(topic, group), sent)
	return answer(noStore(c), secret, err)
}

func (s *server) DeleteGroup(c echo.Context, topic, group string) error {
	return answerDone(c, brokerOf(c).DeleteGroup(address(topic, group)))
}

func (s *server) Seek(c echo.Context, topic, group string) error {
	sent, err := decode[api.Seek](s, c)
	if err != nil {
		return err
	}
	described, err := brokerOf(c).Seek(address(topic, group), sent.From)
	if err == nil && len(described.Tags) > 0 {
		// By now it has passed over what its tags reject, so this lag is the one that a GET shows.
		described, err = brokerOf(c).Group(address(topic, group))
	}
	return answer(c, described, err)
}

func (s *server) ListDeadLetters(c echo.Context, topic, group string, params api.ListDeadLettersParams) error {
	page, err := broker.ParsePage(params.Limit, params.Cursor)
	if err != nil {
		return err
	}
	letters, err := brokerOf(c).DeadLetters(readerContext(c), address(topic, group), page)
	return answerMessages(c, letters, err)
}

func (s *server) DeleteDeadLetters(c echo.Context, topic, group string, params api.DeleteDeadLettersParams) error {
	return answerDone(c, brokerOf(c).DeleteDeadLetters(address(topic, group), params.ID))
}

func (s *server) Discard(c echo.Context, topic, group string, params api.DiscardParams) error {
	sent, err := decode[api.Discard](s, c)
	if err != nil {
		return err
	}
	discarded, err := brokerOf(c).Discard(address(topic, group), sent, params.DryRun)
	return answer(c, discarded, err)
}

func (s *server) Redrive(c echo.Context, topic, group string) error {
	sent, err := decode[api.Redrive](s, c)
	if err != nil {
		return err
	}
	redriven, err := brokerOf(c).Redrive(readerContext(c), address(topic, group), sent.Ids)
	return answer(c, redriven, err)
}
