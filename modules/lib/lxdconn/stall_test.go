package lxdconn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"
	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"
)

// serve connects to a fake server.
func serve(t *testing.T, handler http.HandlerFunc) *Server {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	fake := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	fake.Start()
	t.Cleanup(func() { _ = fake.Config.Close() })
	server, err := Connect(t.Context(), Spec{Socket: socket})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// serveProgram runs a function in place of any program. The operation ends, with the exit code 0, when the function does.
func serveProgram(t *testing.T, program func(*sockets)) *Server {
	var upgrading sync.Mutex
	attached, ended := make(chan *websocket.Conn, 4), make(chan struct{})
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "exec":
			go func() {
				all := &sockets{<-attached, <-attached, <-attached, <-attached}
				program(all)
				_ = ws.NewWrapper(all.stdout).Close()
				_ = ws.NewWrapper(all.stderr).Close()
				close(ended)
			}()
			_, _ = io.WriteString(w, `{"type": "async", "metadata": {"id": "7", "status_code": 103, "metadata": {"fds": {"control": "c", "0": "i", "1": "o", "2": "e"}}}}`)
		case "websocket":
			upgrading.Lock() // so that they arrive in the order in which they were dialled
			defer upgrading.Unlock()
			socket, _ := ws.Upgrader.Upgrade(w, r, nil)
			attached <- socket
		case "wait":
			select {
			case <-ended:
				_, _ = io.WriteString(w, `{"type": "sync", "metadata": {"id": "7", "status_code": 200, "metadata": {"return": 0}}}`)
			case <-r.Context().Done():
			}
		default:
			_, _ = io.WriteString(w, `{"type": "sync"}`)
		}
	})
}

func TestInputArrivesThoughTheServerWasSlowToRead(t *testing.T) {
	input, feed := io.Pipe()
	server := serveProgram(t, func(s *sockets) {
		for range 20_000 { // far more than the socket has room for pongs
			_ = s.stdin.WriteMessage(websocket.PingMessage, []byte("keepalive"))
		}
		go func() {
			_, _ = io.WriteString(feed, "hello")
			_ = feed.Close()
		}()
		_, _ = io.Copy(ws.NewWrapper(s.stdout), ws.NewWrapper(s.stdin))
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var printed bytes.Buffer
	_, err := server.Exec(ctx, "web", Command{Argv: []string{"cat"}, Stdin: input, Stdout: &printed})
	if err != nil || printed.String() != "hello" {
		t.Errorf("the program printed %q, error %v; want its input", &printed, err)
	}
}

func TestNoConnectionToASocketIsKept(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !r.Close {
			t.Error("the connection goes to a pool, where one that is never used would block all of LXD's clients")
		}
		_, _ = io.WriteString(w, `{"type": "sync", "metadata": {"api_version": "1.0"}}`)
	})
	info, err := server.Info(t.Context())
	if err != nil || info.APIVersion != "1.0" {
		t.Errorf("the answer is %v, error %v", info, err)
	}
}

func TestARequestThatIsNeverAnsweredEndsWithItsContextAndIsNamed(t *testing.T) {
	server := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, err := server.Files(ctx, "web")
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "SFTP") {
		t.Errorf("the error of a session is %v", err)
	}
	_, err = server.Get(ctx, "instances", nil)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "GET /1.0/instances") {
		t.Errorf("the error of a listing is %v", err)
	}
	_, raw := server.Get(ctx, "certificates?recursion=1", nil)
	typed := server.Read(ctx, func(lxd API) error {
		_, err := lxd.GetCertificates()
		return err
	})
	if !errors.Is(typed, context.DeadlineExceeded) || typed.Error() != raw.Error() {
		t.Errorf("the error of a typed call is %v; want %v", typed, raw)
	}
}

func TestASessionThatIsDroppedAsItOpensIsOpenedAgain(t *testing.T) {
	var sessions atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: sftp\r\nConnection: Upgrade\r\n\r\n")
		if sessions.Add(1) > 1 {
			_ = sftp.NewRequestServer(conn, sftp.InMemHandler()).Serve()
		}
	})
	client, release, err := server.Files(t.Context(), "web")
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := client.Lstat("/"); err != nil {
		t.Error(err)
	}
}

func TestACertificateMustBeARegularFile(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{fifo, "/dev/zero"} {
		_, err := Connect(t.Context(), Spec{Address: "127.0.0.1:1", Cert: path, Key: path})
		if err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("with %s the error is %v", path, err)
		}
	}
}
