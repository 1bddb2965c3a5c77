package fakelxd

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"
)

// operation is work that the server does after it has answered.
type operation struct {
	api.Operation
	done   chan struct{}
	cancel context.CancelFunc
	// sockets hands over each websocket as it is connected, by its secret, which is also its name.
	sockets map[string]chan *websocket.Conn
}

func (s *Server) addOperationRoutes() {
	s.route("GET /1.0/operations", s.listOperations)
	s.route("GET /1.0/operations/{id}", s.getOperation)
	s.route("DELETE /1.0/operations/{id}", s.cancelOperation)
	// These two block, so they cannot hold the lock.
	s.routes.HandleFunc("GET /1.0/operations/{id}/wait", s.waitForOperation)
	s.routes.HandleFunc("GET /1.0/operations/{id}/websocket", s.connectSocket)
}

func (s *Server) newOperation(class string) *operation {
	op := &operation{done: make(chan struct{})}
	op.ID = strconv.Itoa(len(s.operations) + 1)
	op.Class = class
	op.StatusCode = api.Running
	op.Metadata = map[string]any{}
	s.operations[op.ID] = op
	return op
}

// task answers with an operation whose work is already done. The client learns the outcome only by waiting for it.
func (s *Server) task(outcome error) (response, error) {
	op := s.newOperation(api.OperationClassTask)
	op.finish(outcome)
	return response{operation: op}, nil
}

// socketWork is what an operation does once all its websockets are connected. It is called without the lock.
type socketWork func(op *operation, sockets map[string]*websocket.Conn) error

// withSockets begins an operation on an instance that works over websockets. Cancelling it closes them.
// If it fails, undo is called with the lock, unless that is nil.
func (s *Server) withSockets(instanceName string, names []string, work socketWork, undo func()) *operation {
	op := s.newOperation(api.OperationClassWebsocket)
	op.Resources = map[string][]string{"instances": {"/1.0/instances/" + instanceName}}
	op.sockets = map[string]chan *websocket.Conn{}
	for _, name := range names {
		op.sockets[name] = make(chan *websocket.Conn, 1)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	op.cancel = cancel
	go func() {
		defer cancel()
		sockets, err := op.awaitSockets(ctx)
		if err == nil {
			err = work(op, sockets)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil && undo != nil {
			undo()
		}
		op.finish(err)
	}()
	return op
}

// awaitSockets gives the websockets by name. They are closed when ctx ends.
func (op *operation) awaitSockets(ctx context.Context) (map[string]*websocket.Conn, error) {
	sockets := map[string]*websocket.Conn{}
	for name, arrival := range op.sockets {
		select {
		case socket := <-arrival:
			sockets[name] = socket
			context.AfterFunc(ctx, func() { _ = socket.Close() }) // the client may have closed it first
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return sockets, nil
}

func (op *operation) finish(outcome error) {
	op.StatusCode = api.Success
	if outcome != nil {
		op.StatusCode = api.Failure
		op.Err = outcome.Error()
	}
	close(op.done)
}

// asBegun is the operation as the answer to its request shows it.
func (op *operation) asBegun() api.Operation {
	begun := op.Operation
	begun.StatusCode = api.Running
	begun.Err = ""
	return begun
}

func (s *Server) listOperations(*request) (response, error) {
	byStatus := map[string][]api.Operation{}
	for _, op := range s.operations {
		status := strings.ToLower(op.StatusCode.String())
		byStatus[status] = append(byStatus[status], op.Operation)
	}
	return response{body: byStatus}, nil
}

func (s *Server) getOperation(r *request) (response, error) {
	op := s.operations[r.PathValue("id")]
	if op == nil {
		return response{}, notFound("Operation not found")
	}
	return response{body: op.Operation}, nil
}

func (s *Server) cancelOperation(r *request) (response, error) {
	op := s.operations[r.PathValue("id")]
	if op == nil || op.cancel == nil {
		return response{}, badRequest("This operation can't be cancelled")
	}
	op.cancel()
	return response{}, nil
}

// operationOf finds the operation of a request that does not hold the lock. If there is none, it answers so.
func (s *Server) operationOf(w http.ResponseWriter, r *http.Request) *operation {
	s.mu.Lock()
	defer s.mu.Unlock()
	op := s.operations[r.PathValue("id")]
	if op == nil {
		writeError(w, notFound("Operation not found"))
	}
	return op
}

func (s *Server) waitForOperation(w http.ResponseWriter, r *http.Request) {
	op := s.operationOf(w, r)
	if op == nil {
		return
	}
	select {
	case <-op.done:
	case <-r.Context().Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	response{body: op.Operation}.write(w)
}

func (s *Server) connectSocket(w http.ResponseWriter, r *http.Request) {
	op := s.operationOf(w, r)
	if op == nil {
		return
	}
	arrival := op.sockets[r.URL.Query().Get("secret")]
	if arrival == nil {
		writeError(w, forbidden())
		return
	}
	socket, err := ws.Upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // the upgrader has answered
	}
	arrival <- socket
}
