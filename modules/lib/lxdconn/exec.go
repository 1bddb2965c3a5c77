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

// Exec runs a program and gives its exit code. As with proc.Run, an interrupt
// is passed on as its signal, and a program that runs out of time is killed.
func (s *Server) Exec(ctx context.Context, instance string, c Command) (exitCode int, err error) {
	op, err := s.Start(ctx, Request{Method: http.MethodPost, Path: "instances/" + url.PathEscape(instance) + "/exec", Body: api.InstanceExecPost{
		Command: c.Argv, Environment: c.Env, Cwd: c.Dir, User: c.UID, Group: c.GID, WaitForWS: true,
	}})
	if op == nil {
		return 0, &proc.StartError{Program: c.Argv[0], Err: cmp.Or(err, errors.New("the server began no operation"))}
	}
	secrets, _ := op.Metadata["fds"].(map[string]any)
	sockets := map[string]*websocket.Conn{}
	for _, name := range []string{api.SecretNameControl, "0", "1", "2"} {
		secret, _ := secrets[name].(string)
		socket, err := s.Client(ctx).GetOperationWebsocket(op.ID, secret)
		if err != nil {
			return 0, &proc.StartError{Program: c.Argv[0], Err: err}
		}
		defer func() { _ = socket.Close() }() // the server may have closed it first
		sockets[name] = socket
	}
	for _, name := range []string{api.SecretNameControl, "0"} {
		go func() { _, _, _ = sockets[name].ReadMessage() }() // reading is what answers the server's pings
	}
	ws.MirrorRead(sockets["0"], cmp.Or[io.Reader](c.Stdin, strings.NewReader("")))
	stdout, stderr := ws.MirrorWrite(sockets["1"], cmp.Or(c.Stdout, io.Discard)), ws.MirrorWrite(sockets["2"], cmp.Or(c.Stderr, io.Discard))

	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	defer context.AfterFunc(ctx, func() { stopProgram(ctx, running, ended, sockets[api.SecretNameControl]) })()
	op, err = s.Wait(running, op)
	code, exited := op.Metadata["return"].(float64)
	for _, name := range []string{"1", "2"} {
		if !exited || ctx.Err() != nil {
			_ = sockets[name].Close() // nothing more is wanted from it
		}
	}
	defer context.AfterFunc(ctx, func() { _, _ = sockets["1"].Close(), sockets["2"].Close() })()
	lost := errors.Join(<-stdout, <-stderr)
	switch {
	case ctx.Err() != nil && (!exited || code != 0):
		return int(code), context.Cause(ctx)
	case !exited || code < 0:
		return 0, cmp.Or(err, errors.New("the server gave no exit code"))
	case lost != nil && code == 0 && !websocket.IsCloseError(lost, websocket.CloseNormalClosure):
		return 0, fmt.Errorf("some of what it printed was lost: %w", lost)
	}
	return int(code), nil
}

// stopProgram signals a program whose context has ended, and gives up on one that cannot even be killed.
func stopProgram(ctx, running context.Context, giveUp func(), control *websocket.Conn) {
	send := func(signal syscall.Signal) {
		_ = control.WriteJSON(api.InstanceExecControl{Command: "signal", Signal: int(signal)}) // it may have just exited
	}
	if interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx)); ok {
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
