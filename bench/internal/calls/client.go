package calls

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/client"
)

// goCall times a call of the Go client or the fence, after the steps given.
func goCall(name string, traits trait, do func(*scene) (any, error), given ...step) call {
	return call{name, traits, append(given, func(sc *scene) {
		sc.time(func() error {
			_, err := do(sc)
			return err
		})
	})}
}

var clientCalls = []call{
	goCall("Client.Send", 0, func(sc *scene) (any, error) {
		return sc.as.sdk.Send(sc.ctx, sc.half(), func(context.Context, string) error { return nil })
	}),
	goCall("Client.Half", 0, func(sc *scene) (any, error) { return sc.as.sdk.Half(sc.ctx, sc.half()) }),
	goCall("Client.Publish", 0, func(sc *scene) (any, error) { return sc.as.sdk.Publish(sc.ctx, sc.half()) }),
	goCall("Client.Resolve", 0, func(sc *scene) (any, error) {
		return sc.as.sdk.Resolve(sc.ctx, api.Resolve{TxID: sc.values["id"], Decision: api.DecisionCommit})
	}, pending),
	goCall("Client.Consume, of one message", 0, func(sc *scene) (any, error) {
		return untilHandled(sc, func(ctx context.Context, handled func() error) error {
			return sc.as.sdk.Consume(ctx, subscription, func(context.Context, api.Delivery) error { return handled() })
		})
	}, owed),
	goCall("Client.Tail, of one message", 0, func(sc *scene) (any, error) {
		return untilHandled(sc, func(ctx context.Context, handled func() error) error {
			options := client.TailOptions{Topic: callsName, From: sc.values["offset"]}
			return sc.as.sdk.Tail(ctx, options, func(context.Context, client.Entry) error { return handled() })
		})
	}, owed),
	goCall("Client.AnswerOverdue, of one half", 0, func(sc *scene) (any, error) {
		decided, err := sc.as.sdk.AnswerOverdue(sc.ctx, rollBack)
		if err == nil && decided == 0 {
			err = errNothing
		}
		return decided, err
	}, overdue),
	goCall("Client.Transaction", 0, func(sc *scene) (any, error) { return sc.as.sdk.Transaction(sc.ctx, sc.values["id"]) }, owed),
	goCall("Client.Transactions, one page", 0, func(sc *scene) (any, error) { return first(sc.as.sdk.Transactions(sc.ctx, client.Filter{})) }),
	goCall("Client.Recheck", 0, func(sc *scene) (any, error) { return sc.as.sdk.Recheck(sc.ctx, sc.values["id"]) }, pending),
	goCall("Client.Cancel", 0, func(sc *scene) (any, error) { return sc.as.sdk.Cancel(sc.ctx, sc.values["id"], "") }, delayed),
	goCall("Client.Repair", byAdmin, func(sc *scene) (any, error) { return sc.as.sdk.Repair(sc.ctx, sc.values["id"]) }, conflicted),
	goCall("Client.Overturn", byAdmin, func(sc *scene) (any, error) { return sc.as.sdk.Overturn(sc.ctx, sc.values["id"]) }, conflicted),
	goCall("Client.DismissConflict", byAdmin, func(sc *scene) (any, error) { return nil, sc.as.sdk.DismissConflict(sc.ctx, sc.values["id"]) }, conflicted),
	goCall("Client.PutProducer", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.PutProducer(sc.ctx, sc.values["name"], api.ProducerSettings{CheckMax: new(3)})
	}, spare),
	goCall("Client.RecheckProducer", 0, func(sc *scene) (any, error) { return sc.as.sdk.RecheckProducer(sc.ctx, callsName) }, pending),
	goCall("Client.PutGroup", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.PutGroup(sc.ctx, sc.values["topic"], load.GroupName, api.GroupSettings{MaxAttempts: new(3)})
	}, spare),
	goCall("Client.Group", 0, func(sc *scene) (any, error) { return sc.as.sdk.Group(sc.ctx, callsName, load.GroupName) }),
	goCall("Client.DeadLetters", 0, func(sc *scene) (any, error) { return first(sc.as.sdk.DeadLetters(sc.ctx, callsName, load.GroupName)) }, dead),
	goCall("Client.Stats", 0, func(sc *scene) (any, error) { return sc.as.sdk.Stats(sc.ctx) }),
	goCall("Client.Do, of GET /readyz", 0, func(sc *scene) (any, error) { return nil, sc.as.sdk.Do(sc.ctx, http.MethodGet, "/readyz", nil, nil) }),

	goCall("Fence.Send", 0, fencedSend),
	goCall("Fence.Consume, of one message", 0, func(sc *scene) (any, error) {
		return untilHandled(sc, func(ctx context.Context, handled func() error) error {
			return sc.fence.Consume(ctx, subscription, func(context.Context, *sql.Tx, api.Delivery) error { return handled() })
		})
	}, owed),
	goCall("Fence.Once", 0, func(sc *scene) (any, error) {
		message := api.Delivery{ID: sc.values["fresh"] + ":0", Topic: callsName}
		return sc.fence.Once(sc.ctx, load.GroupName, message, func(context.Context, *sql.Tx, api.Delivery) error { return nil })
	}),
	goCall("Fence.Outcome", 0, func(sc *scene) (any, error) { return sc.fence.Outcome(sc.ctx, sc.values["fresh"]) }),
	goCall("Fence.Check", 0, func(sc *scene) (any, error) {
		return sc.fence.Check(sc.ctx, api.CheckRequest{TxID: sc.values["fresh"], Producer: callsName, CreatedAt: time.Now()})
	}),
	goCall("Fence.Carried", 0, func(sc *scene) (any, error) { return sc.fence.Carried(sc.ctx) }),
	goCall("Fence.Purge, with one new row", 0, func(sc *scene) (any, error) { return sc.fence.Purge(sc.ctx, 24*time.Hour) },
		func(sc *scene) { _, sc.err = fencedSend(sc) }),
}

var (
	subscription = client.Subscription{Topic: callsName, Group: load.GroupName}
	errNothing   = errors.New("the call found nothing to work on")
)

func rollBack(context.Context, api.CheckRequest) (api.Decision, error) {
	return api.DecisionRollback, nil
}

func fencedSend(sc *scene) (any, error) {
	return sc.fence.Send(sc.ctx, sc.half(), func(context.Context, *sql.Tx) error { return nil })
}

// untilHandled runs a reader, and ends its context once it has handled a message.
func untilHandled(sc *scene, read func(ctx context.Context, handled func() error) error) (any, error) {
	ctx, stop := context.WithCancel(sc.ctx)
	defer stop()
	err := read(ctx, func() error {
		stop()
		return nil
	})
	return nil, errors.Join(err, sc.ctx.Err())
}

func first[T any](items iter.Seq2[T, error]) (any, error) {
	for item, err := range items {
		return item, err
	}
	return nil, errNothing
}

func all[T any](items iter.Seq2[T, error]) (any, error) {
	for _, err := range items {
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

var adminCalls = []call{
	goCall("Client.Me", 0, func(sc *scene) (any, error) { return sc.as.sdk.Me(sc.ctx) }),
	goCall("Client.Ticket", 0, func(sc *scene) (any, error) {
		return sc.as.sdk.Ticket(sc.ctx, api.TicketRequest{Topic: callsName, Key: new("k")})
	}),
	goCall("Client.Producers, every page", readsAll, func(sc *scene) (any, error) { return all(sc.as.sdk.Producers(sc.ctx)) }),
	goCall("Client.Topics, every page", readsAll, func(sc *scene) (any, error) { return all(sc.as.sdk.Topics(sc.ctx)) }),
	goCall("Client.Groups, every page", readsAll, func(sc *scene) (any, error) { return all(sc.as.sdk.Groups(sc.ctx)) }),
	goCall("Client.PatchProducer", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.PatchProducer(sc.ctx, sc.values["name"], api.Patch{"checkMax": 3})
	}, spare),
	goCall("Client.PatchTopic", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.PatchTopic(sc.ctx, sc.values["topic"], api.Patch{"retention": "24h"})
	}, spare),
	goCall("Client.PatchGroup", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.PatchGroup(sc.ctx, sc.values["topic"], load.GroupName, api.Patch{"maxAttempts": 3})
	}, spare),
	goCall("Client.ProducerSecret", byAdmin, func(sc *scene) (any, error) { return sc.as.sdk.ProducerSecret(sc.ctx, callsName) }),
	goCall("Client.RotateProducerSecret", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.RotateProducerSecret(sc.ctx, sc.values["name"], api.Rotation{})
	}, spare),
	goCall("Client.PushSecret", byAdmin, func(sc *scene) (any, error) { return sc.as.sdk.PushSecret(sc.ctx, sc.values["topic"], load.GroupName) }, pausedPush),
	goCall("Client.RotatePushSecret", byAdmin, func(sc *scene) (any, error) {
		return sc.as.sdk.RotatePushSecret(sc.ctx, sc.values["topic"], load.GroupName, api.Rotation{})
	}, pausedPush),
	route("GET "+ofGroup+"/secret", "", byAdmin, pausedPush),
	route("POST "+ofGroup+"/rotate", "", byAdmin, pausedPush),
}

func pausedPush(sc *scene) {
	sc.values["topic"] = "paused-push"
	sc.ask("PUT "+ofGroup, `{"paused":true,"push":{"url":"{webhook}"}}`)
}
