package postgresql

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

// The SQLSTATEs that get more than a message.
const (
	cannotConnectNow     = "57P03"
	invalidAuthorization = "28"
)

// baseSettings overrides the PG* variables that the driver would heed, so that a state means the same in every shell.
const baseSettings = "host=/ port=1 user=none password=none sslmode=disable sslnegotiation=postgres connect_timeout=0 " +
	"target_session_attrs=any channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0"

type session struct{ conn *pgconn.PgConn }

// homeDatabase is where a session goes that needs no database in particular.
func homeDatabase(s *server.Server) string { return cmp.Or(s.Database, "postgres") }

func configure(s *server.Server, database string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(baseSettings)
	if err != nil {
		return nil, err
	}
	config.Host = cmp.Or(s.Host, "/")
	config.User = s.User
	config.Password = s.Password
	config.Database = cmp.Or(database, homeDatabase(s))
	config.DialFunc = s.Dial
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	// These win over what the owner of a database has set. With that owner's search_path, a query could call that owner's functions.
	config.RuntimeParams = map[string]string{
		"application_name":              "trueup",
		"client_encoding":               "UTF8",
		"search_path":                   "pg_catalog,pg_temp",
		"role":                          "none",
		"default_transaction_read_only": "off",
		"statement_timeout":             "0",
		"lock_timeout":                  "1min",
		"jit":                           "off",
	}
	config.TLSConfig, err = s.TLSConfig()
	return config, err
}

func connect(ctx context.Context, s *server.Server, database string) (*session, error) {
	config, err := configure(s, database)
	if err != nil {
		return nil, s.Unreachable(err)
	}
	return connectWith(ctx, s, config)
}

// connectWith waits for a server that is still starting.
func connectWith(ctx context.Context, s *server.Server, config *pgconn.Config) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, server.ConnectLimit)
	defer cancel()
	for {
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err == nil {
			return &session{conn}, nil
		}
		refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
		if !isRefusal || refusal.Code != cannotConnectNow {
			return nil, s.Unreachable(explainConnect(err))
		}
		select {
		case <-ctx.Done():
			return nil, s.Unreachable(explain(refusal))
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// explainConnect takes the cause out of the driver's error, which names an address that was never dialled.
func explainConnect(err error) error {
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	switch {
	case isRefusal && strings.HasPrefix(refusal.Code, invalidAuthorization):
		return fmt.Errorf("%w; run as root on the server, or declare a postgresql connection with a `user` and `password` that pg_hba.conf admits", explain(refusal))
	case isRefusal:
		return explain(refusal)
	}
	for _, stage := range []string{"dial error: ", "tls error: ", "failed to write startup message: "} {
		if _, cause, found := strings.Cut(err.Error(), stage); found {
			return server.AdviseOnTLS(reworded{text: cause, cause: err})
		}
	}
	return err
}

// reworded is an error with a shorter message.
type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }

// explain words the server's refusal, with its detail and its hint.
func explain(refusal *pgconn.PgError) error {
	text := refusal.Message
	more := strings.Join(strings.Fields(refusal.Detail+" "+refusal.Hint), " ")
	if more != "" {
		text += " (" + more + ")"
	}
	return errors.New(text)
}

func openSession(ctx context.Context, s *server.Server, database string) (server.Session, error) {
	return connect(ctx, s, database)
}

func (s *session) Exec(ctx context.Context, sql string) error {
	_, err := s.conn.Exec(ctx, sql).ReadAll()
	if refusal, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		return modules.Untouched(fmt.Errorf("PostgreSQL refuses: %w", explain(refusal)))
	}
	return err
}

func (s *session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // All that was sent has been answered.
}

// query runs SQL whose answer is one JSON value.
func query[T any](ctx context.Context, s *session, sql string) (T, error) {
	var answer T
	results, err := s.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return answer, fmt.Errorf("cannot read PostgreSQL's catalog: %w", err)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 {
		return answer, errors.New("cannot read PostgreSQL's catalog: the server gives no answer")
	}
	err = json.Unmarshal(results[0].Rows[0][0], &answer)
	return answer, err
}

// queryOnce is query in a session of its own.
func queryOnce[T any](ctx context.Context, s *server.Server, database, sql string) (T, error) {
	session, err := connect(ctx, s, database)
	if err != nil {
		var none T
		return none, err
	}
	defer session.Close()
	return query[T](ctx, session, sql)
}
