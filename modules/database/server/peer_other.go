//go:build !linux

package server

import "net"

// dialAs connects as the user who runs trueup, since only Linux lets one thread have a uid of its own.
func dialAs(_ int, dial func() (net.Conn, error)) (net.Conn, error) { return dial() }
