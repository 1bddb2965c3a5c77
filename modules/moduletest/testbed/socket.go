package testbed

import (
	"net"
	"testing"
)

// ServeTCP has a fake server talk on each connection to a new port of loopback, until the test ends. It gives the port.
func ServeTCP(t testing.TB, talk func(net.Conn)) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				talk(conn)
				_ = conn.Close() // The client may have gone first.
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}
