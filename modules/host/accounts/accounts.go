// Package accounts holds the user, group and authorized_key kinds.
package accounts

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// step is calls of the system's own tools.
type step struct {
	Calls [][]string `json:"calls,omitempty"`
	// Password is set if the spec's hash is to be set, which must not be seen in a command line.
	Password bool `json:"password,omitzero"`
	// Numbered is set if it takes a declared id. It goes first, so that the system does not give that id to another.
	Numbered bool `json:"numbered,omitzero"`
}

func (s *step) call(argv ...string) { s.Calls = append(s.Calls, argv) }

// changing keeps this process's own calls apart: the tools give up on their lock after a few tries.
var changing sync.Mutex

// applyEach runs the steps one at a time. password gives the input of chpasswd.
func applyEach[Spec any](ctx context.Context, b modules.Batch[Spec, step], password func(*Spec) string) []modules.Result {
	changing.Lock()
	defer changing.Unlock()
	results := make([]modules.Result, len(b.Items))
	for _, numbered := range []bool{true, false} {
		for i, it := range b.Items {
			if it.Step.Numbered != numbered {
				continue
			}
			var commands []proc.Command
			for _, argv := range it.Step.Calls {
				commands = append(commands, proc.Command{Argv: argv})
			}
			if it.Step.Password {
				commands = append(commands, proc.Command{Argv: []string{"chpasswd", "--encrypted"}, Stdin: []byte(password(&it.Spec))})
			}
			results[i].Error = it.Do(ctx, modules.ApplyLimit, func(ctx context.Context) error { return runAll(ctx, commands) })
		}
	}
	return results
}

func runAll(ctx context.Context, commands []proc.Command) error {
	for _, command := range commands {
		switch result, err := tool.Try(ctx, command); {
		case err != nil:
			return err
		case result.ExitCode == 0:
		case os.Geteuid() != 0:
			return &modules.Failure{Message: "only root can change users and groups", Untouched: true}
		case command.Stdin != nil: // its reason may quote the hash
			return tool.Failed(command.Argv[0], result)
		default:
			return tool.Refused(command.Argv[0], result)
		}
	}
	return nil
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.@\\-]*\$?$`) })

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }

// CheckName refuses what cannot be the name of a user or a group.
func CheckName(c *modules.Checked, field, name string) {
	if !namePattern().MatchString(name) || isNumber(name) {
		c.Refuse(field, "%q is not a name: use letters, digits, _, . and -, with no . or - first, and not only digits", name)
	}
}

// checkLength refuses a name that is too long for a new local account. A directory's may be longer.
func checkLength(name string) error {
	if len(name) > 32 {
		return modules.Fail("name", "the name %s has %d characters, and the system takes up to 32", name, len(name))
	}
	return nil
}

// Planned is the effect of a user or a group.
type Planned struct {
	fileplan.Account
	// Group is the name of a user's primary group.
	Group string `json:"group,omitempty"`
}

func (p Planned) effect(key string) modules.Effect {
	return modules.Effect{Key: key, Value: modules.JSON(p)}
}

// PendingAccount gives what is planned for a key. It is nil if nothing is, or if the account is to go.
func PendingAccount(env modules.Env, key string) (account *Planned, gone bool, err error) {
	effect, ok := env.Pending.Get(key)
	if !ok || effect.Gone {
		return nil, ok, nil
	}
	if account = (&Planned{}); effect.Value != nil {
		err = json.Unmarshal(effect.Value, account)
	}
	return account, false, err
}

// checkFree fails if another user or group has an id, and will keep it.
func checkFree(ctx context.Context, p *fileplan.Planner, space, field string, id int) error {
	other := p.Accounts.Name(ctx, space, id)
	if isNumber(other) {
		return nil
	}
	if kept, err := p.AccountID(ctx, field, space, other); err == nil && kept == id {
		return modules.Fail(field, "the %s %d belongs to the %s %s", field, id, space, other)
	}
	return nil
}

func notLocal(space, name string) error {
	return modules.Fail("name", "the %s %s comes from a directory service, not from the files in /etc, so it can only be changed there", space, name)
}

// ExportNames gives the requested names, or else those of the local accounts that are not the system's own.
func ExportNames(ctx context.Context, p *fileplan.Planner, space string, request modules.ExportRequest) ([]string, error) {
	for _, name := range request.Names {
		if _, found, err := p.Accounts.ID(ctx, space, name); err != nil {
			return nil, err
		} else if !found {
			return nil, fmt.Errorf("there is no %s %s", space, name)
		}
	}
	if len(request.Names) > 0 {
		return request.Names, nil
	}
	names, err := p.Accounts.Local(space)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		id, _, _ := p.Accounts.ID(ctx, space, name) // an id that is no number counts as the system's
		return id < 1000 || id > 60000
	}), err
}
