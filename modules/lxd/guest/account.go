package guest

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// account is a user of an instance.
type account struct {
	name     string
	home     string
	uid, gid uint32
}

// findAccount looks a name or a number up in the instance's /etc/passwd. A number that is not listed there is its
// own group.
func (g *guestFS) findAccount(ctx context.Context, nameOrID string) (account, error) {
	passwd, err := g.readPasswd(ctx)
	if err != nil {
		return account{}, err
	}
	for line := range strings.Lines(passwd) {
		listed, ok := matchAccount(line, nameOrID)
		if ok {
			return listed, nil
		}
	}
	id, err := strconv.ParseUint(nameOrID, 10, 32)
	if err != nil {
		return account{}, modules.Lacks("user", "lxd-user:"+nameOrID, fmt.Sprintf("the user %q in %s", nameOrID, g.instance.Name))
	}
	return account{name: nameOrID, home: "/", uid: uint32(id), gid: uint32(id)}, nil
}

// readPasswd gives nothing for an instance that has no such file.
func (g *guestFS) readPasswd(ctx context.Context) (string, error) {
	found, err := g.resolve(ctx, "/etc/passwd", true)
	if err != nil || !found.is(hostfs.File) {
		return "", err
	}
	data, err := g.load(ctx, found.path, found.node)
	if err != nil {
		return "", err
	}
	return string(data.Bytes), nil
}

// The places of the fields in a line of /etc/passwd, and their number.
const (
	nameField  = 0
	uidField   = 2
	gidField   = 3
	homeField  = 5
	fieldCount = 7
)

// matchAccount reads a line of /etc/passwd if it is well formed, and has a name or a number.
func matchAccount(line, nameOrID string) (account, bool) {
	fields := strings.Split(line, ":")
	if len(fields) < fieldCount {
		return account{}, false
	}
	matches := fields[nameField] == nameOrID || fields[uidField] == nameOrID
	uid, uidErr := strconv.ParseUint(fields[uidField], 10, 32)
	gid, gidErr := strconv.ParseUint(fields[gidField], 10, 32)
	if !matches || uidErr != nil || gidErr != nil {
		return account{}, false
	}
	return account{name: fields[nameField], home: fields[homeField], uid: uint32(uid), gid: uint32(gid)}, true
}
