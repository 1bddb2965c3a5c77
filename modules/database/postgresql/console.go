package postgresql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

func scriptKind() modules.Kind {
	const logsAll = "(current_setting('log_statement') IN ('mod', 'all') OR current_setting('log_min_duration_statement') = '0')"
	return server.Script{
		Info:    info("postgresql.sql", "", "postgresql_query", "postgresql_script"),
		Product: &product,
		Open:    openConsole,
		LogsText: "SELECT WHERE " + logsAll + " OR current_setting('log_statement') = 'ddl'" +
			" OR current_setting('log_min_error_statement') NOT IN ('log', 'fatal', 'panic')",
		LogsParameters: "SELECT WHERE " + logsAll + " AND current_setting('log_parameter_max_length', true) IS DISTINCT FROM '0'",
	}.Define()
}

type console struct{ *session }

func openConsole(ctx context.Context, s *server.Server, database, role string) (server.Console, error) {
	config, err := configure(s, database)
	if err != nil {
		return nil, s.Unreachable(err)
	}
	delete(config.RuntimeParams, "search_path")
	if role != "" {
		config.RuntimeParams["role"] = role
	}
	session, err := connectWith(ctx, s, config)
	return console{session}, err
}

// worded gives a refusal of the server's in its own words.
func worded(err error) error {
	if refusal, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		return fmt.Errorf("PostgreSQL refuses: %w", explain(refusal))
	}
	return err
}

// bind runs one statement. The parameters travel apart from it, and the server reads each as the type that its place has.
func (c console) bind(ctx context.Context, sql string, parameters []string) (hasRow bool, err error) {
	var values [][]byte
	for _, parameter := range parameters {
		values = append(values, []byte(parameter))
	}
	result := c.conn.ExecParams(ctx, sql, values, nil, nil, nil)
	hasRow = result.NextRow()
	_, err = result.Close()
	return hasRow, worded(err)
}

func (c console) GivesRow(ctx context.Context, query string, parameters []string) (bool, error) {
	return c.readOnly(ctx, "BEGIN READ ONLY", query, parameters)
}

func (c console) readOnly(ctx context.Context, begin, query string, parameters []string) (bool, error) {
	if err := c.Exec(ctx, begin); err != nil {
		return false, err
	}
	hasRow, err := c.bind(ctx, query, parameters)
	if err != nil {
		return false, err
	}
	return hasRow, c.Exec(ctx, "ROLLBACK")
}

// HasTables leaves out those of extensions.
func (c console) HasTables(ctx context.Context) (bool, error) {
	return c.readOnly(ctx, "BEGIN READ ONLY; SET LOCAL search_path = pg_catalog, pg_temp", `
		SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e') LIMIT 1`, nil)
}

func (c console) Run(ctx context.Context, sql string, parameters []string) error {
	if len(parameters) == 0 {
		return worded(c.conn.Exec(ctx, sql).Close())
	}
	_, err := c.bind(ctx, sql, parameters)
	return err
}

// Load is one transaction, which the server takes back if the session ends before it does.
func (c console) Load(ctx context.Context, open func() (io.ReadCloser, error)) error {
	file, err := open()
	if err != nil {
		return modules.Untouched(err)
	}
	defer file.Close()
	if err := c.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	err = splitDump(file, func(p part) error {
		var err error
		if p.rows == nil {
			err = c.conn.Exec(ctx, p.sql).Close()
		} else {
			_, err = c.conn.CopyFrom(ctx, p.rows, p.sql)
		}
		if err != nil {
			return fmt.Errorf("%s of the file: %w", placeOf(err, p), worded(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.Run(ctx, "COMMIT", nil)
}

// placeOf names the line of a fault, as nearly as the server tells it.
func placeOf(err error, p part) string {
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	if !isRefusal || refusal.Position == 0 {
		return fmt.Sprintf("in or after line %d", p.line)
	}
	characters := []rune(p.sql)
	before := string(characters[:min(int(refusal.Position)-1, len(characters))])
	return fmt.Sprintf("in line %d", p.line+strings.Count(before, "\n"))
}
