// Package account looks up users and groups as the system's name service does.
//
// A static binary cannot load NSS modules, so what the files in /etc do not
// have is asked of getent.
package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// User is an entry of the passwd database.
type User struct {
	Name                 string
	UID, GID             int
	Comment, Home, Shell string
}

// Group is an entry of the group database.
type Group struct {
	Name    string
	GID     int
	Members []string
}

// Directory answers look-ups, and remembers the answers. Use a new one after
// anything may have changed. It is safe for concurrent use.
type Directory struct {
	mu sync.Mutex
	// tables holds the fields of entries by database, and then by name and by number.
	tables map[string]map[string][]string
	// local holds the sorted names in each database's file.
	local map[string][]string
}

// User finds a user by name or number. It is nil if there is none.
func (d *Directory) User(ctx context.Context, key string) (*User, error) {
	fields, err := d.entry(ctx, "passwd", key)
	if len(fields) < 4 {
		return nil, err
	}
	// As for libc, an entry may end after its group.
	fields = slices.Concat(fields, []string{"", "", ""})
	uid, err := strconv.Atoi(fields[2])
	if err != nil {
		return nil, err
	}
	gid, err := strconv.Atoi(fields[3])
	if err != nil {
		return nil, err
	}
	return &User{Name: fields[0], UID: uid, GID: gid, Comment: fields[4], Home: fields[5], Shell: fields[6]}, nil
}

// Group finds a group by name or number. It is nil if there is none.
func (d *Directory) Group(ctx context.Context, key string) (*Group, error) {
	fields, err := d.entry(ctx, "group", key)
	if len(fields) < 4 {
		return nil, err
	}
	gid, err := strconv.Atoi(fields[2])
	if err != nil {
		return nil, err
	}
	members := strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' })
	return &Group{Name: fields[0], GID: gid, Members: members}, nil
}

// databases gives the database of "user" and of "group".
var databases = map[string]string{"user": "passwd", "group": "group"}

// ID is the number of a "user" or a "group".
func (d *Directory) ID(ctx context.Context, of, name string) (id int, found bool, err error) {
	fields, err := d.entry(ctx, databases[of], name)
	if len(fields) < 3 {
		return 0, false, err
	}
	id, err = strconv.Atoi(fields[2])
	return id, true, err
}

// Name is the name of a "user" or a "group", or its number if it has none.
func (d *Directory) Name(ctx context.Context, of string, id int) string {
	fields, _ := d.entry(ctx, databases[of], strconv.Itoa(id)) // The number serves if the look-up fails.
	if fields != nil {
		return fields[0]
	}
	return strconv.Itoa(id)
}

func (d *Directory) entry(ctx context.Context, database, key string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	table, err := d.table(database)
	if err != nil {
		return nil, err
	}
	if fields, known := table[key]; known {
		return fields, nil
	}
	out, err := getent(ctx, database, key)
	if err != nil {
		return nil, err
	}
	table[key] = nil
	line := strings.TrimSpace(string(out))
	if line != "" {
		table[key] = strings.Split(line, ":")
	}
	return table[key], nil
}

// table starts with the database's file. The caller holds the lock.
func (d *Directory) table(database string) (map[string][]string, error) {
	if table, ok := d.tables[database]; ok {
		return table, nil
	}
	data, err := os.ReadFile("/etc/" + database)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if d.tables == nil {
		d.tables = map[string]map[string][]string{}
		d.local = map[string][]string{}
	}
	table := map[string][]string{}
	index(table, data)
	for key, fields := range table {
		if key == fields[0] {
			d.local[database] = append(d.local[database], key)
		}
	}
	slices.Sort(d.local[database])
	d.tables[database] = table
	return table, nil
}

// getent gives the entries that the name service has for the keys.
func getent(ctx context.Context, database string, keys ...string) ([]byte, error) {
	result, err := proc.Run(ctx, proc.Command{Argv: append([]string{"getent", "--", database}, keys...), Limit: 256 << 20})
	const notFound = 2
	switch {
	case errors.Is(err, exec.ErrNotFound):
		// A system without getent has no NSS either.
	case err != nil:
		return nil, fmt.Errorf("cannot look up %q: %w", keys[0], err)
	case result.ExitCode != 0 && result.ExitCode != notFound:
		return nil, fmt.Errorf("cannot look up %q: getent: %s", keys[0], result.Output())
	}
	return result.Stdout, nil
}

// index files each entry under its name and its number. The first one wins, as in libc.
func index(table map[string][]string, data []byte) {
	for _, line := range slices.Backward(strings.Split(string(data), "\n")) {
		fields := strings.Split(line, ":")
		if len(fields) >= 4 && !strings.ContainsAny(line[:1], "#+-") {
			table[fields[0]] = fields
			table[fields[2]] = fields
		}
	}
}

// Groups lists the ids of all of a user's groups.
func Groups(ctx context.Context, name string) ([]uint32, error) {
	result, err := proc.Run(ctx, proc.Command{Argv: []string{"id", "-G", "--", name}})
	if err != nil {
		return nil, err
	}
	if result.ExitCode != 0 {
		return nil, fmt.Errorf("cannot list the groups of %s: %s", name, result.Output())
	}
	var ids []uint32
	for field := range strings.FieldsSeq(string(result.Stdout)) {
		id, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return ids, nil
}
