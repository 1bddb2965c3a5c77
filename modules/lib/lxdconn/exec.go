package lxdconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Command is a program to run inside an instance.
type Command struct {
	Argv     []string
	Dir      string
	Env      map[string]string
	UID, GID uint32
	// A nil Stdin is empty, and a nil Stdout or Stderr discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

func (c Command) request(instance string) Request {
	return Request{
		Method: http.MethodPost,
		Path:   "instances/" + url.PathEscape(instance) + "/exec",
		Body: api.InstanceExecPost{
			Command:     c.Argv,
			Environment: c.Env,
			Cwd:         c.Dir,
			User:        c.UID,
			Group:       c.GID,
			WaitForWS:   true,
		},
	}
}

// sockets are those of one program.
type sockets struct{ control, stdin, stdout, stderr *websocket.Conn }

func (s *sockets) close() { closeAll(s.control, s.stdin, s.stdout, s.stderr) }

func closeAll(sockets ...*websocket.Conn) {
	for _, socket := range sockets {
		_ = socket.Close() // the server may have closed it first
	}
}

// attach connects an operation's sockets. The server starts the program once it has them all.
func (s *Server) attach(ctx context.Context, op *api.Operation) (*sockets, error) {
	secrets, _ := op.Metadata["fds"].(map[string]any)
	var connected []*websocket.Conn
	for _, name := range []string{api.SecretNameControl, "0", "1", "2"} {
		secret, _ := secrets[name].(string)
		socket, err := s.Client(ctx).GetOperationWebsocket(op.ID, secret)
		if err != nil {
			closeAll(connected...)
			return nil, classify(err)
		}
		// LXD pings only to keep TCP busy, and waits for no pong. One that took over a second to write, as on a
		// starved machine, would break the socket for all later writes: the program would never see its input end.
		socket.SetPingHandler(func(string) error { return nil })
		connected = append(connected, socket)
	}
	return &sockets{control: connected[0], stdin: connected[1], stdout: connected[2], stderr: connected[3]}, nil
}

// drain reads a socket on which nothing but pings is expected. The channel is closed when the socket is.
func drain(socket *websocket.Conn) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for {
			if _, _, err := socket.NextReader(); err != nil {
				return
			}
		}
	}()
	return closed
}

// Exec runs a program and gives its exit code. As with proc.Run, an interrupt
// is passed on as its signal, and a program that runs out of time is killed.
func (s *Server) Exec(ctx context.Context, instance string, c Command) (exitCode int, err error) {
	op, err := s.Start(ctx, c.request(instance))
	if op == nil {
		return 0, &proc.StartError{Program: c.Argv[0], Err: cmp.Or(err, errors.New("the server began no operation"))}
	}
	sockets, err := s.attach(ctx, op)
	if err != nil {
		return 0, &proc.StartError{Program: c.Argv[0], Err: err}
	}
	defer sockets.close()
	drain(sockets.stdin)
	programEnded := drain(sockets.control)
	ws.MirrorRead(sockets.stdin, cmp.Or[io.Reader](c.Stdin, strings.NewReader("")))
	stdout := ws.MirrorWrite(sockets.stdout, cmp.Or(c.Stdout, io.Discard))
	stderr := ws.MirrorWrite(sockets.stderr, cmp.Or(c.Stderr, io.Discard))

	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	var onlyChildrenLeft atomic.Bool // as of the moment when ctx ended
	cancelStop := context.AfterFunc(ctx, func() {
		onlyChildrenLeft.Store(isClosed(programEnded))
		stopProgram(ctx, running, ended, sockets.control)
	})
	defer cancelStop()
	op, err = s.Wait(running, op)
	code, exited := op.Metadata["return"].(float64)
	if !exited {
		sockets.close() // nothing more is wanted from them
	}
	cancelClose := context.AfterFunc(ctx, sockets.close)
	defer cancelClose()
	lost := errors.Join(<-stdout, <-stderr)
	succeeded := exited && code == 0
	switch {
	case !exited && onlyChildrenLeft.Load():
		return 0, fmt.Errorf("%w; the program has ended, but the server waits for something that it started to close its output: redirect that, as with `>/dev/null 2>&1`", context.Cause(ctx))
	case ctx.Err() != nil && !succeeded:
		return int(code), context.Cause(ctx)
	case !exited || code < 0:
		return 0, cmp.Or(err, errors.New("the server gave no exit code"))
	case succeeded && lost != nil && !websocket.IsCloseError(lost, websocket.CloseNormalClosure):
		return 0, fmt.Errorf("some of what it printed was lost: %w", lost)
	}
	return int(code), nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stopProgram signals a program whose context has ended, and gives up on one that cannot even be killed.
func stopProgram(ctx, running context.Context, giveUp func(), control *websocket.Conn) {
	send := func(signal syscall.Signal) {
		_ = control.WriteJSON(api.InstanceExecControl{Command: "signal", Signal: int(signal)}) // it may have just exited
	}
	interrupt, interrupted := errors.AsType[*proc.Interrupt](context.Cause(ctx))
	if interrupted {
		limit, cancel := Steady(ctx)
		defer cancel()
		send(interrupt.Signal)
		select {
		case <-running.Done():
			return
		case <-interrupt.Force:
		case <-limit.Done():
		}
	}
	send(syscall.SIGKILL)
	time.AfterFunc(2*time.Second, giveUp)
}
