package lxdconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/pkg/sftp"
)

// heldBack is the known reason why a session does not open. The helper then takes no new one, yet LXD keeps its socket listening.
const heldBack = "which it holds back while a snapshot, a start or a stop waits for an older session to end; `%s operation list` shows those"

// Files opens an SFTP session with an instance. The end of ctx fails the calls that wait. The caller ends the session with release.
func (s *Server) Files(ctx context.Context, instance string) (client *sftp.Client, release func(), err error) {
	// LXD's helper for a container exits when it is idle or in the way, and drops the sessions that have arrived meanwhile.
	for range 3 {
		client, release, err = s.openFiles(ctx, instance)
		if !wasDropped(err) || ctx.Err() != nil {
			break
		}
	}
	if err != nil && ctx.Err() != nil {
		return nil, nil, s.unanswered(ctx, "the opening of an SFTP session, "+fmt.Sprintf(heldBack, s.Product().Client))
	}
	return client, release, classify(err)
}

func wasDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (s *Server) openFiles(ctx context.Context, instance string) (*sftp.Client, func(), error) {
	conn, err := s.dialFiles(ctx, instance)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	release := func() {
		stop()
		_ = conn.Close() // every write was confirmed when its file was closed
	}
	client, err := sftp.NewClientPipe(conn, conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}

// dialFiles gives up when ctx ends, which LXD's client does not. The server holds this request for as long as the instance is busy.
func (s *Server) dialFiles(ctx context.Context, instance string) (net.Conn, error) {
	type answer struct {
		conn net.Conn
		err  error
	}
	answers := make(chan answer)
	go func() {
		conn, err := s.Client(ctx).GetInstanceFileSFTPConn(instance)
		select {
		case answers <- answer{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close() // nothing was sent on it
			}
		}
	}()
	select {
	case got := <-answers:
		return got.conn, got.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
