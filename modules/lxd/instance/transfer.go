package instance

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// transferSide is one server's operation in a transfer.
type transferSide struct {
	server *lxdconn.Server
	op     *api.Operation
}

// transfer copies the instance through this process. So the servers need not reach each other, and the transfer ends
// with the run, however that ends.
func (m *mover) transfer(ctx context.Context, copied *project.Object) error {
	progress.Report(ctx, "copying")
	sender, receiver, err := m.startTransfer(ctx, copied)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, name := range sender.socketNames() {
		if receiver.op.Metadata[name] == nil {
			continue
		}
		in, err := sender.attach(ctx, name)
		if err != nil {
			return err
		}
		out, err := receiver.attach(ctx, name)
		if err != nil {
			return err
		}
		ws.Proxy(in, out)
	}

	sent := make(chan error, 1)
	go func() {
		_, err := sender.server.Wait(ctx, sender.op)
		sent <- err
	}()
	_, receiveErr := receiver.server.Wait(ctx, receiver.op)
	if receiveErr != nil {
		cancel()
	}
	sendErr := <-sent
	if err := cmp.Or(receiveErr, sendErr); err != nil {
		return fmt.Errorf("cannot copy %s: %w", m.from.name, err)
	}
	return nil
}

// startTransfer begins the operation of each side. Both then wait for their sockets.
func (m *mover) startTransfer(ctx context.Context, copied *project.Object) (sender, receiver transferSide, err error) {
	sender.server, err = m.from.client.Open(ctx)
	if err != nil {
		return sender, receiver, err
	}
	receiver.server, err = m.to.client.Open(ctx)
	if err != nil {
		return sender, receiver, err
	}
	sender.op, err = sender.server.Start(ctx, lxdconn.Request{
		Method: http.MethodPost,
		Path:   m.from.path(),
		Body:   api.InstancePost{Migration: true, Live: m.Live},
	})
	if err != nil {
		return sender, receiver, fmt.Errorf("%s will not send %s: %w", sender.server.Place(), m.from.name, err)
	}
	receiver.op, err = receiver.server.Start(ctx, lxdconn.Request{
		Method: http.MethodPost,
		Path:   project.OnMember(project.Instances.Collection, m.member),
		Body: creationRequest(copied, api.InstanceSource{
			Type:      api.SourceTypeMigration,
			Mode:      "push",
			Live:      m.Live,
			BaseImage: copied.Config[baseImageKey],
		}),
	})
	if err != nil {
		return sender, receiver, fmt.Errorf("%s will not take %s: %w", receiver.server.Place(), m.to.name, err)
	}
	return sender, receiver, nil
}

// socketNames names the side's sockets, that for control first.
func (s transferSide) socketNames() []string {
	var names []string
	for _, name := range []string{api.SecretNameControl, api.SecretNameState, api.SecretNameFilesystem} {
		if _, ok := s.op.Metadata[name]; ok {
			names = append(names, name)
		}
	}
	return names
}

// attach connects to one of the side's sockets, until ctx ends.
func (s transferSide) attach(ctx context.Context, name string) (*websocket.Conn, error) {
	secret, _ := s.op.Metadata[name].(string)
	socket, err := s.server.Client(ctx).GetOperationWebsocket(s.op.ID, secret)
	if err != nil {
		return nil, fmt.Errorf("cannot join the transfer on %s: %w", s.server.Place(), err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() }) // the other end may have closed it first
	return socket, nil
}

// breakOff ends the side. One that cannot be cancelled waits for its sockets, and gives up when they close.
func (s transferSide) breakOff(ctx context.Context) {
	if err := s.server.Cancel(ctx, s.op); err == nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for _, name := range s.socketNames() {
		_, _ = s.attach(ctx, name) // it may have been attached before
	}
}

// finishOperations breaks off the instance's transfers, and waits for them and its other tasks to end.
func (h *handle) finishOperations(ctx context.Context) error {
	server, err := h.client.Open(ctx)
	if err != nil {
		return err
	}
	var byStatus map[string][]*api.Operation
	if _, err := server.Get(ctx, "operations?recursion=1", &byStatus); err != nil {
		return err
	}
	for _, op := range slices.Concat(byStatus["pending"], byStatus["running"], byStatus["cancelling"]) {
		isTransfer := op.Metadata[api.SecretNameFilesystem] != nil
		endsByItself := op.Class == api.OperationClassTask // a console or a command may go on for ever
		mustEnd := isTransfer || endsByItself
		if !mustEnd || !concerns(op, h.name) {
			continue
		}
		if isTransfer {
			transferSide{server, op}.breakOff(ctx)
		}
		progress.Report(ctx, "waiting for an earlier operation to end")
		last, err := server.Wait(ctx, op)
		ended := last.StatusCode.IsFinal() || lxdconn.IsNotFound(err)
		if !ended {
			return err
		}
	}
	return nil
}

// concerns reports whether an operation works on the instance with a name.
func concerns(op *api.Operation, name string) bool {
	entity, _ := op.Metadata[api.MetadataEntityURL].(string) // LXD 6 gives that in place of resources
	return slices.ContainsFunc(append(op.Resources["instances"], entity), func(address string) bool {
		path, _, _ := strings.Cut(address, "?")
		return strings.HasSuffix(path, "/instances/"+name)
	})
}
