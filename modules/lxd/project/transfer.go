package project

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
)

// Transfer copies an instance, a snapshot or a volume through this process. So the servers need not reach each other,
// and the transfer ends with the run, however that ends.
type Transfer struct{ Sender, Receiver TransferEnd }

// TransferEnd is the request that begins one server's part in a transfer.
type TransferEnd struct {
	Client Client
	// Name is what a message calls the object there.
	Name string
	Path string
	Body any
}

// transferSide is one server's operation in a transfer.
type transferSide struct {
	server *lxdconn.Server
	op     *api.Operation
}

// IsSameServer reports whether two connections lead to one server.
func (c Client) IsSameServer(ctx context.Context, other Client) (bool, error) {
	if c.Server == other.Server {
		return true, nil
	}
	first, err := c.Info(ctx)
	if err != nil {
		return false, err
	}
	second, err := other.Info(ctx)
	if err != nil {
		return false, err
	}
	return first.Environment.Certificate == second.Environment.Certificate, nil
}

// Run carries the transfer out. The receiver removes what it has got if that fails.
func (t Transfer) Run(ctx context.Context) error {
	progress.Report(ctx, "copying")
	sender, err := t.Sender.start(ctx, "send")
	if err != nil {
		return err
	}
	receiver, err := t.Receiver.start(ctx, "take")
	if err != nil {
		sender.breakOff(ctx)
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.join(ctx, sender, receiver); err != nil {
		return err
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
		return fmt.Errorf("cannot copy %s: %w", t.Sender.Name, err)
	}
	return nil
}

// start begins the operation, which then waits for its sockets.
func (e TransferEnd) start(ctx context.Context, verb string) (transferSide, error) {
	server, err := e.Client.Open(ctx)
	if err != nil {
		return transferSide{}, err
	}
	op, err := server.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: e.Path, Body: e.Body})
	if err != nil {
		return transferSide{}, fmt.Errorf("%s will not %s %s: %w", server.Place(), verb, e.Name, err)
	}
	return transferSide{server, op}, nil
}

// join connects each socket of one side to that of the other, until ctx ends.
func (t Transfer) join(ctx context.Context, sender, receiver transferSide) error {
	product := t.Receiver.Client.Product(ctx)
	changesProduct := product != t.Sender.Client.Product(ctx)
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
		if name == api.SecretNameControl && changesProduct {
			go relay(in, out, product.AdoptOffer)
			go relay(out, in, slices.Clone)
		} else {
			ws.Proxy(in, out)
		}
	}
	return nil
}

// relay passes edited messages on in one direction, and then the end of them. The servers report what goes wrong.
func relay(from, to *websocket.Conn, edit func(message []byte) []byte) {
	defer func() { _ = to.Close() }() // the other end may have closed it first
	for {
		messageType, message, err := from.ReadMessage()
		if err != nil {
			return
		}
		if err := to.WriteMessage(messageType, edit(message)); err != nil {
			return
		}
	}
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

// FinishOperations breaks off the transfers of an instance or a volume, and waits for them and its other tasks to end.
func (c Client) FinishOperations(ctx context.Context, class *Class, name string) error {
	server, err := c.Open(ctx)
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
		if !mustEnd || !concerns(op, class.Path(name)) {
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

// concerns reports whether an operation works on the object at a path.
func concerns(op *api.Operation, path string) bool {
	entity, _ := op.Metadata[api.MetadataEntityURL].(string) // LXD 6 gives that in place of resources
	addresses := slices.Concat(op.Resources["instances"], op.Resources["storage_volumes"], []string{entity})
	return slices.ContainsFunc(addresses, func(address string) bool {
		withoutQuery, _, _ := strings.Cut(address, "?")
		return strings.HasSuffix(withoutQuery, "/"+path)
	})
}
