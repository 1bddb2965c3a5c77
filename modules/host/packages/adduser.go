package packages

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// takesValue lists the options of adduser, addgroup, useradd and groupadd that the next word belongs to.
var takesValue = strings.Fields(`--home --home-dir --shell --gecos --comment --ingroup --uid --gid --groups --conf --password --skel --key
	--firstuid --lastuid --firstgid --lastgid -d -s -c -g -G -u -k -K -p`)

// readAccountCalls adds the accounts that scripts make under a plain name. Such a call is guarded only against making one twice.
func (o *outlook) readAccountCalls(ctx context.Context, calls [][]string) {
	for _, call := range calls {
		name, spaces := accountsMadeBy(call)
		for _, space := range spaces {
			o.addAccount(ctx, space, name, fileplan.Account{})
		}
	}
}

// accountsMadeBy gives the name of what a call makes, and which of "user" and "group" that is.
func accountsMadeBy(call []string) (name string, spaces []string) {
	var operands []string
	for i, word := range call[1:] {
		if !strings.HasPrefix(word, "-") && !slices.Contains(takesValue, call[i]) {
			operands = append(operands, word)
		}
	}
	if len(operands) != 1 || operands[0] == "" || strings.Contains(operands[0], shellscan.Unknown) {
		return "", nil
	}
	has := func(options ...string) bool {
		return slices.ContainsFunc(call, func(word string) bool {
			option, _, _ := strings.Cut(word, "=")
			return slices.Contains(options, option)
		})
	}
	program := path.Base(call[0])
	switch {
	case program == "addgroup", program == "groupadd", program == "adduser" && has("--group") && !has("--system"):
		spaces = []string{"group"}
	case program == "adduser" && has("--group"), program == "useradd" && !has("-g", "--gid", "-N", "--no-user-group"):
		spaces = []string{"user", "group"}
	case program == "adduser", program == "useradd":
		spaces = []string{"user"}
	}
	return operands[0], spaces
}
