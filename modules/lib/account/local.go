package account

import (
	"context"
	"os"
	"slices"
	"strings"
)

// Preload looks up many names of a "user" or a "group" with at most one process.
func (d *Directory) Preload(ctx context.Context, of string, names []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	table, err := d.table(databases[of])
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := table[name]
		return known || name == ""
	})
	if len(names) == 0 {
		return nil
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	out, err := getent(ctx, databases[of], names...)
	if err != nil {
		return err
	}
	found := map[string][]string{}
	index(found, out)
	answered := 0
	for _, name := range names {
		if found[name] != nil {
			table[name] = found[name]
			answered = answered + 1
		}
	}
	// A directory may answer under another spelling. The names that are left are then asked for one by one, when they are needed.
	for _, name := range names {
		if found[name] == nil && answered == strings.Count(string(out), "\n") {
			table[name] = nil
		}
	}
	return nil
}

// Local lists, in order, the names of each "user" or "group" in the files in /etc, which the system's tools can change.
func (d *Directory) Local(of string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, err := d.table(databases[of])
	return d.local[databases[of]], err
}

// IsLocal reports whether Local lists a name.
func (d *Directory) IsLocal(of, name string) bool {
	names, _ := d.Local(of) // A file that cannot be read has failed the look-up of the name.
	_, found := slices.BinarySearch(names, name)
	return found
}

// Passwords gives the password hash of each local user. Only root can read them.
func Passwords() (map[string]string, error) {
	data, err := os.ReadFile("/etc/shadow")
	hashes := map[string]string{}
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(line, ":")
		if len(fields) > 2 {
			hashes[fields[0]] = fields[1]
		}
	}
	return hashes, err
}
