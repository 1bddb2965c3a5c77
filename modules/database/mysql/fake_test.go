package mysql

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fake is a server that has at most the account app@localhost and the database shop, and understands the commonest
// statements about them. It does not read the SQL of a query, which only the real tests can check.
type fake struct {
	t *testing.T

	mu      sync.Mutex
	version string
	// login is nil while there is no account, and collation empty while there is no database.
	login      *storedAccount
	privileges privilegeSet
	collation  string
	isBroken   bool
}

func startFake(t *testing.T, kind string) (*fake, moduletest.Driver) {
	f := &fake{t: t, version: "11.8.0-MariaDB"}
	preamble := fmt.Sprintf("connections: {fake: {default: true, mysql: {host: 127.0.0.1, port: %d}}}", testbed.ServeTCP(t, f.talk))
	return f, moduletest.Driver{T: t, Family: Family(), Kind: kind, Preamble: preamble}
}

// change works on the fake between two queries.
func (f *fake) change(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

// Packets of the protocol. The greeting offers protocol 4.1, and a challenge that nothing checks.
const (
	greeting    = "\x0a11.8.0\x00" + "\x01\x00\x00\x00" + "12345678\x00" + "\x01\x82"
	okPacket    = "\x00\x00\x00\x02\x00\x00\x00"
	endPacket   = "\xfe\x00\x00\x02\x00"
	errorPacket = "\xff\x01\x00#HY000broken"
	textColumn  = "\x03def\x00\x00\x00\x01c\x00" + "\x0c\x2d\x00\xff\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
)

func (f *fake) talk(conn net.Conn) {
	replies := []string{greeting}
	var sequence byte
	for {
		var out []byte
		for i, packet := range replies {
			out = append(out, byte(len(packet)), byte(len(packet)>>8), 0, sequence+byte(i))
			out = append(out, packet...)
		}
		header := make([]byte, 4)
		_, _ = conn.Write(out) // If this fails, so does the read.
		if _, err := io.ReadFull(conn, header); err != nil {
			return
		}
		request := make([]byte, int(header[0])|int(header[1])<<8)
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		sequence = header[3] + 1
		replies = []string{okPacket}
		sql, isQuery := strings.CutPrefix(string(request), "\x03")
		if isQuery && header[3] == 0 {
			f.change(func() { replies = f.answer(sql) })
		}
	}
}

func (f *fake) answer(sql string) []string {
	switch {
	case strings.HasPrefix(sql, "SET "):
		return []string{okPacket}
	case f.isBroken:
		return []string{errorPacket}
	case !regexp.MustCompile(`^\s*(SELECT|SHOW) `).MatchString(sql):
		f.execute(sql)
		return []string{okPacket}
	}
	const columns = 5
	packets := []string{string([]byte{columns})}
	for range columns {
		packets = append(packets, textColumn)
	}
	packets = append(packets, endPacket)
	for _, row := range f.query(sql) {
		var packet []byte
		for _, cell := range append(row, make([]string, columns-len(row))...) {
			packet = append(packet, 0xfc, byte(len(cell)), byte(len(cell)>>8))
			packet = append(packet, cell...)
		}
		packets = append(packets, string(packet))
	}
	return append(packets, endPacket)
}

func (f *fake) query(sql string) (rows [][]string) {
	switch {
	case strings.Contains(sql, "VERSION()"):
		return [][]string{{f.version, "root@localhost", "0"}}
	case sql == "SHOW PRIVILEGES":
		return [][]string{{"Select"}, {"Insert"}, {"Drop"}, {"Usage"}}
	case strings.Contains(sql, "SCHEMATA") && f.collation != "":
		return [][]string{{"shop", encodingOf(f.collation), f.collation, "0"}}
	case strings.Contains(sql, "global_priv") && f.login != nil:
		return [][]string{{"app", "localhost", string(modules.JSON(f.login))}}
	case sql == grantsSQL:
		for _, privilege := range f.privileges {
			rows = append(rows, []string{"'app'@'localhost'", "shop", "", privilege, "NO"})
		}
	}
	return rows
}

func (f *fake) execute(sql string) {
	var parts []string
	is := func(pattern string) bool {
		parts = regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(sql)
		return parts != nil
	}
	switch {
	case is("(?:CREATE|ALTER) DATABASE `shop` CHARACTER SET `\\w+` COLLATE `(\\w+)`"):
		f.collation = parts[1]
	case is("DROP DATABASE `shop`"):
		f.collation = ""
	case is("(?:CREATE|ALTER) USER 'app'@'localhost' IDENTIFIED VIA `(\\w+)` USING '(.*)'"):
		f.login = &storedAccount{method: method{Plugin: parts[1], Secret: parts[2]}}
	case is("DROP USER 'app'@'localhost'"):
		f.login = nil
		f.privileges = nil
	case is("GRANT (.*) ON `shop`.\\* TO 'app'@'localhost'"):
		f.privileges = f.privileges.with(strings.Split(parts[1], ", ")...)
	case is("REVOKE (.*) ON `shop`.\\* FROM 'app'@'localhost'"):
		f.privileges = f.privileges.without(strings.Split(parts[1], ", ")...)
	default:
		f.t.Errorf("the fake does not understand %s", sql)
	}
}

// complete fills in the parts of a scenario that look at the fake, which must come to be as want says.
func (f *fake) complete(s moduletest.Scenario, want string) moduletest.Scenario {
	s.Observe = func() (text string) {
		f.change(func() {
			text = fmt.Sprint(f.collation, f.privileges)
			if f.login != nil {
				text += f.login.Secret
			}
		})
		return text
	}
	s.Verify = func() error {
		got := s.Observe()
		if got != want {
			return fmt.Errorf("the fake has %s; want %s", got, want)
		}
		return nil
	}
	s.Break = func() func() {
		f.change(func() { f.isBroken = true })
		return func() { f.change(func() { f.isBroken = false }) }
	}
	return s
}

func (f *fake) drift(work func(), paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { f.change(work) }, Paths: paths}
}
