package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// The numbers of the errors that refuse a login.
const (
	accessDenied           = 1045
	accessDeniedNoPassword = 1698
)

type session struct {
	pool *sql.DB
	// conn is the pool's one connection. Going through the pool could start another, without this one's settings.
	conn *sql.Conn
}

func configure(s *server.Server) (config *driver.Config, err error) {
	config = driver.NewConfig()
	config.User = s.User
	config.Passwd = s.Password
	config.DialFunc = s.Dial
	config.Logger = &driver.NopLogger{}
	// These win over the server's own defaults, which could change what a statement means or cut an answer short.
	config.Params = map[string]string{
		"sql_mode":                 "'NO_BACKSLASH_ESCAPES'",
		"character_set_client":     "utf8mb4",
		"character_set_connection": "utf8mb4",
		"character_set_results":    "utf8mb4",
		"sql_select_limit":         "18446744073709551615",
		"lock_wait_timeout":        "60",
	}
	config.TLS, err = s.TLSConfig()
	return config, err
}

func connect(ctx context.Context, s *server.Server) (*session, error) {
	config, err := configure(s)
	if err != nil {
		return nil, s.Unreachable(err)
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, server.ConnectLimit)
	defer cancel()
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close() // It has no connection.
		return nil, s.Unreachable(explainConnect(err))
	}
	return &session{pool: pool, conn: conn}, nil
}

func explainConnect(err error) error {
	refusal, isRefusal := errors.AsType[*driver.MySQLError](err)
	isDenial := isRefusal && (refusal.Number == accessDenied || refusal.Number == accessDeniedNoPassword)
	switch {
	case isDenial:
		return fmt.Errorf("%s; run as root on the server, or declare a mysql connection with a `user` and `password` that it admits", refusal.Message)
	case errors.Is(err, driver.ErrNoTLS):
		return errors.New("the server does not offer TLS; turn that on, or give the connection `tls: none`")
	}
	return server.AdviseOnTLS(err)
}

func openSession(ctx context.Context, s *server.Server, _ string) (server.Session, error) {
	return connect(ctx, s)
}

func (s *session) Exec(ctx context.Context, statement string) error {
	_, err := s.conn.ExecContext(ctx, statement)
	refusal, isRefusal := errors.AsType[*driver.MySQLError](err)
	if !isRefusal {
		return err
	}
	// Of an account, the error says only that the operation has failed. The warnings say why.
	warnings, _ := s.query(ctx, "SHOW WARNINGS")
	messages := []string{refusal.Message}
	for _, row := range warnings {
		messages = lists.AppendNew(messages, row[2])
	}
	// A syntax error quotes the statement, which may hold a hash.
	message, _, _ := strings.Cut(strings.Join(messages, "; "), " near '")
	return modules.Untouched(errors.New("MariaDB refuses: " + message))
}

func (s *session) Close() {
	_ = s.conn.Close() // All that was sent has been answered.
	_ = s.pool.Close()
}

// query gives the rows of an answer, with NULL as empty text.
func (s *session) query(ctx context.Context, statement string) (all [][]string, err error) {
	rows, err := s.conn.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// queryOnce is query in a session of its own.
func queryOnce(ctx context.Context, s *server.Server, statement string) ([][]string, error) {
	session, err := connect(ctx, s)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.query(ctx, statement)
}
