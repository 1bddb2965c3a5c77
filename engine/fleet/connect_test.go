package fleet

import (
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fakeSSH fails a host's first connection with the complaint in the file of that name. Its proxy is the first letter of its name.
const fakeSSH = `#!/bin/sh
cd "$(dirname "$0")"
while [ "$1" != -- ]; do option=$1; shift; done
if [ "$option" = -G ]; then printf 'user root\nproxyjump %.1s\n' "$2"; exit; fi
echo >>"$2.tries"
if [ -e "$2" ]; then cat "$2" >&2; rm "$2"; exit 255; fi
echo hello
`

func TestOnlyADropBeforeTheGreetingIsTriedAgain(t *testing.T) {
	const (
		closed  = "kex_exchange_identification: Connection closed by remote host\r\n"
		proxied = closed + "Connection closed by UNKNOWN port 65535\r\n"
	)
	dir := t.TempDir()
	testbed.Write(t, dir+"/ssh", fakeSSH, 0o755)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	p := &controller{logins: logins{retrying: make(chan struct{}, 1)}}
	// The hosts whose names start with a have a proxy that works. Those with x have one that nothing has got through.
	for _, c := range []struct {
		host, complaint string
		tries           int
	}{
		{"a-healthy", "", 1},
		{"b-closed", closed + "Connection closed by 192.0.2.1 port 22\r\n", 2},
		{"c-jump-reset", "kex_exchange_identification: read: Connection reset by peer\r\nConnection reset by ::1 port 22\r\n" + proxied, 2},
		{"a-quiet-jump", proxied, 2},
		{"x-quiet-jump", proxied, 1},
		{"x-jump-closes-a-login", "Connection closed by 192.0.2.1 port 22\r\n" + proxied, 1},
		{"a-jump-refuses", "root@jump: Permission denied (publickey).\r\n" + proxied, 1},
		{"a-jump-key", "Host key verification failed.\r\n" + proxied, 1},
		{"a-down", "channel 0: open failed: connect failed: Connection refused\r\nstdio forwarding failed\r\n" + proxied, 1},
		{"a-refuses", "root@a: Permission denied (publickey).\r\n", 1},
		{"a-closes-a-login", "Connection closed by UNKNOWN port 65535\r\n", 1},
	} {
		if c.complaint != "" {
			testbed.Write(t, dir+"/"+c.host, c.complaint, 0o644)
		}
		s, err := p.connect(t.Context(), &Host{Name: c.host, Address: c.host})
		if err == nil {
			s.hangUp()
		}
		tries := strings.Count(testbed.Read(t, dir+"/"+c.host+".tries"), "\n")
		reachable := c.complaint == "" || c.tries > 1
		if tries != c.tries || (err == nil) != reachable {
			t.Errorf("%s has %d tries and the error %v; want %d", c.host, tries, err, c.tries)
		}
	}
}
