package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

func scriptKind() modules.Kind {
	info := modules.Info{Name: "mysql.sql", Schema: schemas.Of("mysql.sql"), Aliases: []string{"mysql_query", "community.mysql.mysql_query"}}
	// The general log has a statement with its parameters filled in. By default MariaDB logs no statement, even one that fails.
	const logsAll = "SELECT 1 FROM DUAL WHERE @@global.general_log AND NOT @@session.sql_log_off"
	return server.Script{Info: info, Product: &product, Open: openConsole, LogsText: logsAll, LogsParameters: logsAll}.Define()
}

// loadMarker is a table that is there during a load. MariaDB cannot take back a CREATE TABLE, so half a load would look like a whole one.
const loadMarker = "trueup_unfinished_load"

type console struct {
	*session
	database string
}

func openConsole(ctx context.Context, s *server.Server, database, _ string) (server.Console, error) {
	session, err := connect(ctx, s)
	if err != nil {
		return nil, err
	}
	c := console{session: session, database: database}
	err = c.exec(ctx, "SET SESSION sql_mode = DEFAULT")
	if err == nil && database != "" {
		err = c.exec(ctx, "USE "+identifier(database))
	}
	if err == nil {
		return c, nil
	}
	c.Close()
	const unknownDatabase = 1049
	refusal, isRefusal := errors.AsType[*driver.MySQLError](err)
	if isRefusal && refusal.Number == unknownDatabase {
		return nil, modules.Lacks("database", s.KeyOf("database", database), fmt.Sprintf("the database %q", database))
	}
	return nil, err
}

func arguments(parameters []string) []any {
	var all []any
	for _, parameter := range parameters {
		all = append(all, parameter)
	}
	return all
}

// exec runs one statement. With parameters it is prepared, so that they travel apart from it.
func (c console) exec(ctx context.Context, statement string, parameters ...string) error {
	_, err := c.conn.ExecContext(ctx, statement, arguments(parameters)...)
	if err != nil {
		return fmt.Errorf("MariaDB refuses: %w", err)
	}
	return nil
}

func (c console) GivesRow(ctx context.Context, query string, parameters []string) (bool, error) {
	// A transaction's own READ ONLY would end with the commit that a DROP implies.
	if err := c.exec(ctx, "SET SESSION TRANSACTION READ ONLY"); err != nil {
		return false, err
	}
	rows, err := c.conn.QueryContext(ctx, query, arguments(parameters)...)
	if err != nil {
		return false, err
	}
	hasRow := rows.Next()
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return false, err
	}
	return hasRow, c.exec(ctx, "SET SESSION TRANSACTION READ WRITE")
}

func (c console) HasTables(ctx context.Context) (bool, error) {
	tables, err := c.query(ctx, "SHOW TABLES")
	isMarker := func(row []string) bool { return row[0] == loadMarker }
	switch {
	case !slices.ContainsFunc(tables, isMarker):
		return len(tables) > 0, err
	case len(tables) == 1:
		return false, nil
	}
	return false, modules.Fail("source", "an earlier load into %s did not finish; drop what it made, or finish it by hand, and then drop the table %s", c.database, loadMarker)
}

func (c console) Run(ctx context.Context, sql string, parameters []string) error {
	if len(parameters) > 0 {
		return c.exec(ctx, sql, parameters...)
	}
	return splitScript(strings.NewReader(sql), func(s statement) error { return c.exec(ctx, s.sql) })
}

// Load reads the whole file once beforehand, so that one which is damaged, or is for another database, changes nothing.
func (c console) Load(ctx context.Context, open func() (io.ReadCloser, error)) error {
	each := func(visit func(statement) error) error {
		file, err := open()
		if err != nil {
			return err
		}
		defer file.Close()
		return splitScript(file, func(s statement) error {
			if err := visit(s); err != nil {
				return fmt.Errorf("in line %d of the file: %w", s.line, err)
			}
			return nil
		})
	}
	if err := each(c.refuseOtherDatabase); err != nil {
		return modules.Untouched(err)
	}
	marker := identifier(c.database) + "." + loadMarker
	if err := c.exec(ctx, "CREATE TABLE IF NOT EXISTS "+marker+" (id INT PRIMARY KEY)"); err != nil {
		return modules.Untouched(err)
	}
	if err := each(func(s statement) error { return c.exec(ctx, s.sql) }); err != nil {
		return err
	}
	return c.Run(ctx, "COMMIT; UNLOCK TABLES; DROP TABLE IF EXISTS "+marker, nil)
}

// refuseOtherDatabase keeps a dump from dropping the tables of a database that the guard has not looked at.
func (c console) refuseOtherDatabase(s statement) error {
	const verb = "USE"
	isUse := len(s.sql) > len(verb) && strings.EqualFold(s.sql[:len(verb)], verb) && strings.ContainsAny(s.sql[len(verb):][:1], " \t\r\n`")
	if !isUse {
		return nil
	}
	name := strings.TrimSpace(s.sql[len(verb):])
	if name == c.database || name == identifier(c.database) {
		return nil
	}
	return fmt.Errorf("it turns to the database %s; dump it without --databases, or declare that `database`", name)
}
