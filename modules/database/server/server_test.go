package server

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testProduct() *Product {
	return &Product{Name: "Test", Type: "test", Port: 1, Sockets: func(c Connection) []string { return []string{c.Socket} }, Quiet: []string{"hush"}}
}

func find(t *testing.T, product *Product, connection string) *Server {
	s, err := product.Find(map[string]jsontext.Value{"": jsontext.Value(connection), "main": jsontext.Value(connection)}, "")
	testbed.Must(t, err)
	return s
}

func TestTLSIsVerifiedOffThisHost(t *testing.T) {
	for connection, want := range map[string]string{
		`{}`:                                          "none",
		`{"host": "localhost"}`:                       "none",
		`{"host": "::1"}`:                             "none",
		`{"host": "127.0.0.1", "tls": "verify"}`:      "verify",
		`{"host": "db.example"}`:                      "verify",
		`{"host": "localhost.example"}`:               "verify",
		`{"host": "192.0.2.1"}`:                       "verify",
		`{"host": "db.example", "tls": "unverified"}`: "unverified",
		`{"host": "db.example", "tls": "none"}`:       "none",
	} {
		config, err := find(t, testProduct(), connection).TLSConfig()
		testbed.Must(t, err)
		got := "none"
		if config != nil {
			got = map[bool]string{false: "verify", true: "unverified"}[config.InsecureSkipVerify]
		}
		testbed.Equal(t, connection, got, want)
	}
}

func TestKeysTellObjectsAndServersApart(t *testing.T) {
	undeclared := testbed.Sure(testProduct().Find(nil, ""))
	testbed.Equal(t, "undeclared", undeclared.KeyOf("schema", "shop", "audit"), "test.schema:shop/audit")
	testbed.Equal(t, "by host", find(t, testProduct(), `{"host": "::1"}`).KeyOf("role", "a"), "test.role:a on [::1]:1")
	testbed.Equal(t, "with no address", find(t, testProduct(), `{}`).KeyOf("role", "a"), "test.role:a on main")
	seen := map[string]bool{}
	for _, names := range [][]string{{"a/b", "c"}, {"a", "b/c"}, {"a", "b", "c"}, {"/a"}, {"", "a"}, {"a:", "b"}, {`"a/b"`, "c"}, {`a\x2fb`, "c"}} {
		key := undeclared.KeyOf("schema", names...)
		if seen[key] || modules.InTree(key) {
			t.Errorf("%q has the key %s, which is taken or is a place in a tree", names, key)
		}
		seen[key] = true
	}
}

func TestAMissingSocketIsAMissingPrerequisite(t *testing.T) {
	path := t.TempDir() + "/s"
	s := find(t, testProduct(), fmt.Sprintf(`{"socket": %q}`, path))
	_, err := s.Dial(t.Context(), "", "")
	moduletest.Fails(t, s.Unreachable(err), "no socket at "+path, "declare a test connection")
	testbed.Equal(t, "what is missing", s.Unreachable(err).Missing, "test.server: on "+path)
}

// scribe is a session that writes down what it is asked, and refuses the statement "bad".
type scribe struct{ lines *[]string }

func (s scribe) Exec(_ context.Context, sql string) error {
	*s.lines = append(*s.lines, sql)
	if sql == "bad" {
		return modules.Untouched(errors.New("refused"))
	}
	return nil
}

func (s scribe) Close() { *s.lines = append(*s.lines, "close") }

func TestRunnerSharesSessionsAndKnowsWhatItTouched(t *testing.T) {
	var lines []string
	product := testProduct()
	product.Open = func(_ context.Context, _ *Server, database string) (Session, error) {
		lines = append(lines, "open:"+database)
		return scribe{&lines}, nil
	}
	s := find(t, product, `{}`)
	var r runner
	testbed.Must(t, r.run(t.Context(), s, Step{{SQL: "one"}}))
	testbed.Must(t, r.run(t.Context(), s, Step{{SQL: "two"}, {SQL: "hash", Secret: true}, {SQL: "three", Database: "shop"}}))
	testbed.Equal(t, "the sessions", strings.Join(lines, " "), "open: one two close open: hush hash close open:shop three")
	testbed.Equal(t, "untouched by a first statement", modules.AsFailure(r.run(t.Context(), s, Step{{SQL: "bad"}})).Untouched, true)
	testbed.Equal(t, "untouched by a second", modules.AsFailure(r.run(t.Context(), s, Step{{SQL: "one"}, {SQL: "bad"}})).Untouched, false)
}
