package server

import (
	"context"
	"sync"

	"github.com/trueup-dev/trueup/modules"
)

// Session is an open connection.
type Session interface {
	// Exec runs SQL. If the server refuses it, having changed nothing, the error is modules.Untouched.
	Exec(ctx context.Context, sql string) error
	Close()
}

// Statement is SQL that takes effect whole or not at all.
type Statement struct {
	// Database is where it runs, if that matters.
	Database string `json:"database,omitempty"`
	SQL      string `json:"sql"`
	// Secret is set if it holds the hash of a password. It never holds the password itself.
	Secret bool `json:"secret,omitzero"`
}

// Step is the work of one resource, in order.
type Step []Statement

// writing lets one resource at a time change a server. PostgreSQL fails the second of two changes to one object's privileges.
// It is not a lock for each server, since two connections may lead to the same.
var writing sync.Mutex

// runner runs the steps of a batch. It keeps a session for as long as the next statement can use it.
type runner struct {
	session Session
	purpose purpose
}

// purpose is what statements have in common that can share a session.
type purpose struct {
	server   Server
	database string
	quiet    bool
}

func (r *runner) run(ctx context.Context, s *Server, step Step) error {
	writing.Lock()
	defer writing.Unlock()
	for i, statement := range step {
		err := r.exec(ctx, s, statement)
		if err != nil {
			r.close()
			failure := modules.AsFailure(err)
			failure.Untouched = failure.Untouched && i == 0
			return failure
		}
	}
	return nil
}

func (r *runner) exec(ctx context.Context, s *Server, statement Statement) error {
	wanted := purpose{server: *s, database: statement.Database, quiet: statement.Secret}
	if r.session == nil || r.purpose != wanted {
		if err := r.open(ctx, wanted); err != nil {
			return modules.Untouched(err)
		}
	}
	return r.session.Exec(ctx, statement.SQL)
}

func (r *runner) open(ctx context.Context, wanted purpose) error {
	r.close()
	product := wanted.server.product
	session, err := product.Open(ctx, &wanted.server, wanted.database)
	if err != nil {
		return err
	}
	r.session = session
	r.purpose = wanted
	if wanted.quiet {
		product.quieten(ctx, session)
	}
	return nil
}

// quieten keeps the rest of a session out of the server's logs.
func (p *Product) quieten(ctx context.Context, session Session) {
	for _, sql := range p.Quiet {
		_ = session.Exec(ctx, sql) // Only an administrator may, and the work is to be done either way.
	}
}

func (r *runner) close() {
	if r.session != nil {
		r.session.Close()
		r.session = nil
	}
}
