package facts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

// serviceManager is the name of the first process, unless that is one of the usual ones.
func serviceManager() (string, error) {
	first := textOf("/proc/1/comm")
	switch {
	case isThere("/run/systemd/system"):
		return "systemd", nil
	case isThere("/run/openrc"):
		return "openrc", nil
	case first == "init":
		return "sysvinit", nil
	}
	return first, nil
}

// packageManager is empty if the system has none that is known.
func packageManager() (string, error) {
	programs := [][2]string{
		{"/usr/bin/apt-get", "apt"}, {"/usr/bin/dnf", "dnf"}, {"/usr/bin/yum", "yum"},
		{"/usr/bin/zypper", "zypper"}, {"/sbin/apk", "apk"}, {"/usr/bin/pacman", "pacman"},
	}
	for _, program := range programs {
		// Debian can have dnf, and Fedora apt, for other systems' sake.
		isAtHome := program[1] != "apt" || isThere("/etc/debian_version")
		if isThere(program[0]) && isAtHome {
			return program[1], nil
		}
	}
	return "", nil
}

// packages gives the version of each that is installed. Of several versions, as a kernel has on an rpm host, it gives the newest.
func packages() (map[string]string, error) {
	argv := []string{"rpm", "--query", "--all", `--queryformat=installed %{NAME} %{VERSION}-%{RELEASE}\n`}
	isRPM := !isThere("/etc/debian_version")
	if !isRPM {
		argv = []string{"dpkg-query", "--show", `--showformat=${db:Status-Status} ${Package} ${Version}\n`}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	result, err := proc.Run(ctx, proc.Command{Argv: argv, Limit: 64 << 20})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with %d: %s", argv[0], result.ExitCode, strings.TrimSpace(string(result.Stderr)))
	}
	versions := map[string]string{}
	for line := range strings.Lines(string(result.Stdout)) {
		row := strings.Fields(line)
		// rpm keeps each key that it trusts as a package.
		if len(row) != 3 || row[0] != "installed" || (isRPM && row[1] == "gpg-pubkey") {
			continue
		}
		other, isListed := versions[row[1]]
		isOlder := isRPM && isListed && rpmversion.Compare(row[2], other) < 0
		if !isOlder {
			versions[row[1]] = row[2]
		}
	}
	return versions, err
}

// User is an account.
type User struct {
	Name    string `json:"name"`
	UID     int    `json:"uid"`
	GID     int    `json:"gid"`
	Comment string `json:"comment"`
	Home    string `json:"home"`
	Shell   string `json:"shell"`
}

// Group is a group of accounts.
type Group struct {
	Name    string   `json:"name"`
	GID     int      `json:"gid"`
	Members []string `json:"members"`
}

// users gives those of /etc/passwd, and groups those of /etc/group.
func users() (map[string]User, error) {
	return localAccounts("user", (*account.Directory).User, func(u *account.User) User { return User(*u) })
}

func groups() (map[string]Group, error) {
	return localAccounts("group", (*account.Directory).Group, func(g *account.Group) Group { return Group(*g) })
}

func localAccounts[Entry, Fact any](
	of string, find func(*account.Directory, context.Context, string) (*Entry, error), convert func(*Entry) Fact,
) (map[string]Fact, error) {
	var directory account.Directory
	names, err := directory.Local(of)
	byName := map[string]Fact{}
	for _, name := range names {
		entry, findErr := find(&directory, context.Background(), name)
		err = cmp.Or(err, findErr)
		if entry != nil {
			byName[name] = convert(entry)
		}
	}
	return byName, err
}

// login is the user that trueup runs as. One that the system does not list has only its ids.
func login() (User, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	own, err := new(account.Directory).User(ctx, strconv.Itoa(os.Geteuid()))
	if own == nil {
		return User{UID: os.Geteuid(), GID: os.Getegid()}, err
	}
	return User(*own), err
}

// Interpreter is the system's Python 3, which scripts name in their first line.
type Interpreter struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// interpreter is nil if there is none.
func interpreter() (*Interpreter, error) {
	paths := []string{"/usr/bin/python3", "/usr/libexec/platform-python", "/usr/local/bin/python3"}
	i := slices.IndexFunc(paths, isThere)
	if i < 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	result, err := proc.Run(ctx, proc.Command{Argv: []string{paths[i], "--version"}})
	return &Interpreter{Path: paths[i], Version: strings.TrimPrefix(proc.Value(result.Stdout), "Python ")}, err
}
