package postgresql

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// fake is a server that understands the commonest statements of the kinds, for plain names. All its databases share one contents.
// It does not read the SQL of a query, which only the real tests can check.
type fake struct {
	t    *testing.T
	port int

	mu         sync.Mutex
	cluster    cluster
	contents   contents
	statements []string
	isBroken   bool
	// startingFor is how many more logins are told that the server is starting.
	startingFor int
}

func startFake(t *testing.T) *fake {
	f := &fake{t: t}
	f.cluster = cluster{
		Version: 170000, User: "admin", ShowsHashes: true, Encodings: []string{"UTF8"}, hashes: map[string]string{},
		Roles:     map[string]*role{"admin": {}, "staff": {}},
		Databases: map[string]*database{"template1": {Encoding: "UTF8", IsTemplate: true}, "main": {}},
	}
	f.contents.Schemas = map[string]*schema{"public": {}, "addons": {}}
	f.contents.Extensions = map[string]*extension{}
	f.contents.Offers = map[string]*offer{"hstore": {extension: extension{Version: "2"}, Versions: []string{"1", "2"}}}
	f.contents.Objects = []*object{{Type: "table", Schema: "public", Name: "orders", owned: owned{Owner: "admin"}}}
	f.port = testbed.ServeTCP(t, f.talk)
	return f
}

func (f *fake) driver(kind string) moduletest.Driver {
	preamble := fmt.Sprintf("connections: {fake: {default: true, postgresql: {host: 127.0.0.1, port: %d}}}", f.port)
	return moduletest.Driver{T: f.t, Family: Family(), Kind: "postgresql." + kind, Preamble: preamble}
}

// change works on the fake between two queries.
func (f *fake) change(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

func (f *fake) talk(conn net.Conn) {
	backend := pgproto3.NewBackend(conn, conn)
	message, err := backend.ReceiveStartupMessage()
	for err == nil {
		f.change(func() {
			for _, reply := range f.answer(message) {
				backend.Send(reply)
			}
		})
		if err = backend.Flush(); err == nil {
			message, err = backend.Receive()
		}
	}
}

func (f *fake) answer(message pgproto3.FrontendMessage) []pgproto3.BackendMessage {
	ready := &pgproto3.ReadyForQuery{TxStatus: 'I'}
	query, isQuery := message.(*pgproto3.Query)
	_, isLogin := message.(*pgproto3.StartupMessage)
	switch {
	case isLogin && f.startingFor > 0:
		f.startingFor--
		return []pgproto3.BackendMessage{&pgproto3.ErrorResponse{Severity: "FATAL", Code: cannotConnectNow}}
	case isLogin:
		return []pgproto3.BackendMessage{&pgproto3.AuthenticationOk{}, ready}
	case !isQuery:
		return nil
	case f.isBroken:
		return []pgproto3.BackendMessage{&pgproto3.ErrorResponse{Severity: "ERROR", Message: "broken"}, ready}
	}
	return []pgproto3.BackendMessage{
		&pgproto3.RowDescription{Fields: make([]pgproto3.FieldDescription, 1)},
		&pgproto3.DataRow{Values: [][]byte{f.query(query.String)}},
		&pgproto3.CommandComplete{},
		ready,
	}
}

func (f *fake) query(sql string) []byte {
	switch {
	case sql == clusterSQL():
		return modules.JSON(&f.cluster)
	case sql == hashesSQL:
		return modules.JSON(f.cluster.hashes)
	case strings.HasPrefix(sql, strings.TrimSuffix(contentsSQL(""), ")")):
		return modules.JSON(&f.contents)
	case !strings.Contains(sql, "SELECT coalesce"):
		f.statements = append(f.statements, sql)
		for statement := range strings.SplitSeq(sql, ";\n") {
			f.execute(statement)
		}
	}
	return []byte("[]")
}

// clause gives the name, text or number that follows some words of a statement, or else what it is given.
func clause(statement, words, otherwise string) string {
	match := regexp.MustCompile(words + ` (?:E'([^']*)'|"([^"]*)"|(-?\d+))`).FindStringSubmatch(statement)
	if match == nil {
		return otherwise
	}
	return strings.Join(match[1:], "")
}

func limitIn(statement string, otherwise int) int {
	return testbed.Sure(strconv.Atoi(clause(statement, "CONNECTION LIMIT", strconv.Itoa(otherwise))))
}

// target applies the verb of a statement to a collection, and gives the object that it is about.
func target[T any](all map[string]*T, verb, name string, fresh T) *T {
	switch verb {
	case "CREATE":
		all[name] = &fresh
	case "DROP":
		delete(all, name)
		return &fresh
	}
	return all[name]
}

func (f *fake) execute(statement string) {
	words := strings.Fields(statement)
	verb, class := words[0], words[1]
	name := clause(statement, class, "")
	switch {
	case verb == "SET":
	case class == "ROLE":
		r := target(f.cluster.Roles, verb, name, role{Flags: map[string]bool{"inherit": true}, ConnectionLimit: unlimited, Expires: never})
		for _, flag := range new(roleSpec).flags() {
			isOn := r.Flags[flag.field] || slices.Contains(words, flag.keyword)
			r.Flags[flag.field] = isOn && !slices.Contains(words, "NO"+flag.keyword)
		}
		r.ConnectionLimit = limitIn(statement, r.ConnectionLimit)
		f.cluster.hashes[name] = clause(statement, "PASSWORD", f.cluster.hashes[name])
	case class == "DATABASE":
		d := target(f.cluster.Databases, verb, name, database{Encoding: "UTF8", ConnectionLimit: unlimited})
		d.Owner = clause(statement, "OWNER(?: TO)?", d.Owner)
		d.ConnectionLimit = limitIn(statement, d.ConnectionLimit)
	case class == "SCHEMA":
		s := target(f.contents.Schemas, verb, name, schema{})
		s.Owner = clause(statement, "(?:AUTHORIZATION|OWNER TO)", s.Owner)
	case class == "EXTENSION":
		x := target(f.contents.Extensions, verb, name, extension{Relocatable: true})
		x.Version = clause(statement, "(?:VERSION|UPDATE TO)", x.Version)
		x.Schema = clause(statement, "SCHEMA", x.Schema)
	case strings.Contains(statement, ` ON TABLE "public"."orders" `):
		f.grant(statement)
	default:
		f.t.Errorf("the fake does not understand %s", statement)
	}
}

func (f *fake) grant(statement string) {
	table := f.contents.Objects[0]
	grantee := clause(statement, "(?:TO|FROM)", everyone)
	for _, privilege := range privilegesOf("table") {
		if !strings.Contains(statement, privilege) {
			continue
		}
		table.ACL = slices.DeleteFunc(table.ACL, func(e entry) bool { return e.Grantee == grantee && e.Privilege == privilege })
		if strings.Contains(statement, "GRANT ") {
			table.ACL = append(table.ACL, entry{Grantee: grantee, Grantor: table.Owner, Privilege: privilege, Grantable: strings.HasSuffix(statement, "OPTION")})
		}
	}
}
