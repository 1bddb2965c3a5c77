package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// transfer copies an instance through this process. So the servers need not reach each other, and the transfer ends with the run, however that ends.
func transfer(ctx context.Context, from, to *machine, copied *object, member string, live bool) error {
	progress.Report(ctx, "copying")
	sender, err := from.open(ctx)
	if err != nil {
		return err
	}
	receiver, err := to.open(ctx)
	if err != nil {
		return err
	}
	sending, err := sender.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: instances.path(from.name), Body: api.InstancePost{Migration: true, Live: live}})
	if err != nil {
		return fmt.Errorf("%s will not send %s: %w", sender.Place(), from.name, err)
	}
	source := api.InstanceSource{Type: api.SourceTypeMigration, Mode: "push", Live: live, BaseImage: copied.Config["volatile.base_image"]}
	receiving, err := receiver.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: onMember(instances.collection, member), Body: posted(copied, source)})
	if err != nil {
		return fmt.Errorf("%s will not take %s: %w", receiver.Place(), to.name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, name := range socketsOf(sending) {
		if receiving.Metadata[name] == nil {
			continue
		}
		in, err := attach(ctx, sender, sending, name)
		if err != nil {
			return err
		}
		out, err := attach(ctx, receiver, receiving, name)
		if err != nil {
			return err
		}
		ws.Proxy(in, out)
	}
	var both sync.WaitGroup
	var sendErr error
	both.Go(func() { _, sendErr = sender.Wait(ctx, sending) })
	if _, err = receiver.Wait(ctx, receiving); err != nil {
		cancel()
	}
	both.Wait()
	if err = cmp.Or(err, sendErr); err != nil {
		return fmt.Errorf("cannot copy %s: %w", from.name, err)
	}
	return nil
}

// socketsOf names the sockets of one side of a transfer, that for control first.
func socketsOf(op *api.Operation) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(op.Metadata)), func(name string) bool {
		return name != api.SecretNameControl && name != api.SecretNameFilesystem && name != api.SecretNameState
	})
}

// attach connects to a socket of an operation, until ctx ends.
func attach(ctx context.Context, server *lxdconn.Server, op *api.Operation, name string) (*websocket.Conn, error) {
	secret, _ := op.Metadata[name].(string)
	socket, err := server.Client(ctx).GetOperationWebsocket(op.ID, secret)
	if err != nil {
		return nil, fmt.Errorf("cannot join the transfer on %s: %w", server.Place(), err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() }) // the other end may have closed it first
	return socket, nil
}

// settle breaks off the instance's transfers, and waits for them and its other tasks to end.
func (m *machine) settle(ctx context.Context) error {
	server, err := m.open(ctx)
	if err != nil {
		return err
	}
	var byStatus map[string][]*api.Operation
	if _, err := server.Get(ctx, "operations?recursion=1", &byStatus); err != nil {
		return err
	}
	for _, op := range slices.Concat(byStatus["pending"], byStatus["running"], byStatus["cancelling"]) {
		entity, _ := op.Metadata[api.MetadataEntityURL].(string) // which LXD 6 gives in place of resources
		concerns := slices.ContainsFunc(append(op.Resources["instances"], entity), func(address string) bool {
			address, _, _ = strings.Cut(address, "?")
			return strings.HasSuffix(address, "/instances/"+m.name)
		})
		isTransfer := op.Metadata[api.SecretNameFilesystem] != nil
		if !concerns || !isTransfer && op.Class != api.OperationClassTask {
			continue
		}
		if isTransfer && server.Cancel(ctx, op) != nil {
			// A side that cannot be cancelled waits for its sockets, and gives up when they close.
			brief, hangUp := context.WithCancel(ctx)
			for _, name := range socketsOf(op) {
				_, _ = attach(brief, server, op, name) // it may have been attached before
			}
			hangUp()
		}
		progress.Report(ctx, "waiting for an earlier operation to end")
		if last, err := server.Wait(ctx, op); !last.StatusCode.IsFinal() && !lxdconn.IsNotFound(err) {
			return err
		}
	}
	return nil
}
