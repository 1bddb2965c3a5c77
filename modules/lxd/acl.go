package lxd

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// ACLs may name themselves and each other in a circle, while the server takes only names that exist, and removes only
// an ACL that no other names. So one that is declared may be made empty ahead of its turn, or emptied before it goes.

var aclKind = objectKind{
	class:      project.ACLs,
	info:       modules.Info{Prune: modules.PruneDeletes},
	check:      checkACL,
	planCreate: planACLCreate,
	planUpdate: planACLUpdate,
	objectHooks: objectHooks{
		respell:  respellACL,
		checkAny: checkAnyACL,
		users:    aclUsers,
	},
}

func respellACL(spec *objectSpec) {
	for _, rules := range [][]api.NetworkACLRule{spec.Ingress, spec.Egress} {
		for i := range rules {
			rules[i].Normalise()
			rules[i].State = cmp.Or(rules[i].State, "enabled")
		}
	}
}

func checkAnyACL(client project.Client, _ *objectSpec, checked *modules.Checked) {
	checked.Surveys = project.ACLs.KeySpace()
	if checked.Absent { // other ACLs may be about to stop naming it
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.ACLs))
	}
}

func checkACL(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if err := validate.IsHostname(spec.Name); err != nil {
		checked.Refuse("name", "%q cannot name a network ACL: %v", spec.Name, err)
	}
	for _, subject := range spec.Subjects() {
		class, name := meaningOf(subject)
		if class != nil {
			checked.Prefers = append(checked.Prefers, client.Key(class, name))
		}
	}
	checkRules(client, checked, "ingress", spec.Ingress)
	checkRules(client, checked, "egress", spec.Egress)
}

// meaningOf gives the ACL or the peer that a name in a rule stands for. The class is nil for @internal and the like.
func meaningOf(subject string) (class *project.Class, name string) {
	peer, isSelector := strings.CutPrefix(subject, "@")
	switch {
	case isSelector && strings.Contains(peer, "/"):
		return project.Peers, peer
	case isSelector || strings.HasPrefix(subject, "#"):
		return nil, ""
	}
	return project.ACLs, subject
}

// declaration tells whether the state declares an ACL of the project, and whether as absent.
func declaration(client project.Client, name string) (declared, absent bool) {
	key := client.Key(project.ACLs, name)
	for _, d := range client.Resource.Declared {
		if d.Key == key && !d.OnlyUsed {
			return true, d.Absent
		}
	}
	return false, false
}

func planACLCreate(ctx context.Context, d *objectDraft) error {
	if err := planRules(ctx, d); err != nil {
		return err
	}
	if slices.Contains(d.want.Subjects(), d.spec.Name) { // it gets its rules once it exists, from correctNew
		whole := *d.want
		d.expected = &whole
		d.want.Content = project.Content{}
	}
	return nil
}

func planACLUpdate(ctx context.Context, d *objectDraft) error {
	if err := planRules(ctx, d); err != nil {
		return err
	}
	obstacle, remedy, err := d.client.BridgeObstacle(ctx, d.want.Content)
	if obstacle == "" {
		return err
	}
	for _, address := range d.live.UsedBy {
		user, err := parseDependent(d.client, address)
		if err != nil {
			return err
		}
		if user == nil || user.class != project.Networks {
			continue
		}
		network, err := user.client.Find(ctx, user.class, user.name)
		if err != nil {
			return err
		}
		if network != nil && network.Type == bridgeType && project.KeysReferTo(network.Config, project.ACLs, d.spec.Name) {
			return modules.Fail("", "a rule %s, which works only on an OVN network, and the bridge %s has this ACL; %s", obstacle, user.name, remedy)
		}
	}
	return nil
}

// planRules fails for rules that need what the server lacks.
func planRules(ctx context.Context, d *objectDraft) error {
	for _, rule := range slices.Concat(d.spec.Ingress, d.spec.Egress) {
		if rule.Action == "allow-stateless" {
			if err := d.client.RequireExtension(ctx, "action", "network_acl_stateless"); err != nil {
				return err
			}
		}
	}
	for _, subject := range d.spec.Subjects() {
		class, name := meaningOf(subject)
		if class != project.ACLs || name == d.spec.Name {
			continue
		}
		if err := planNamedACL(ctx, d, name); err != nil {
			return err
		}
	}
	return nil
}

// planNamedACL sees to it that an ACL which a rule names is there.
func planNamedACL(ctx context.Context, d *objectDraft, name string) error {
	declared, absent := declaration(d.client, name)
	if absent {
		return modules.Fail("", "a rule names the network ACL %s, which is declared absent; remove the rule too", name)
	}
	named, err := d.client.Find(ctx, project.ACLs, name)
	if err != nil || named != nil {
		return err
	}
	if !declared {
		return d.client.Lacks("", project.ACLs, name)
	}
	empty := &project.Object{Name: name}
	d.step.First = append(d.step.First, sideWrite{Method: http.MethodPost, Path: project.ACLs.Collection, Body: empty, Shared: true})
	d.sideEffects = append(d.sideEffects, empty.Effect(d.client.Key(project.ACLs, name)))
	d.plan.Reason = project.JoinNotes(d.plan.Reason, fmt.Sprintf("the network ACL %s is made first, with no rules, so that this one can name it", name))
	return nil
}

// aclUsers does not count the ACLs that are to be removed too. It plans to empty those first, which is safe only since
// nothing that stays has them.
func aclUsers(ctx context.Context, d *objectDraft) ([]string, error) {
	going := []*project.Object{d.live}
	var users []string
	for i := 0; i < len(going); i++ {
		acl := going[i]
		dependents, err := dependentsOf(ctx, d.client, project.ACLs, acl.Name, acl)
		if err != nil {
			return nil, err
		}
		for _, user := range dependents {
			_, absent := declaration(user.client, user.name)
			if user.class != project.ACLs || !absent {
				users = append(users, user.String()+throughACL(acl, d.live))
				continue
			}
			if slices.ContainsFunc(going, func(o *project.Object) bool { return o.Name == user.name }) {
				continue
			}
			other, err := user.client.Require(ctx, "state", project.ACLs, user.name)
			if err != nil {
				return nil, err
			}
			going = append(going, other)
		}
	}
	if users != nil {
		slices.Sort(users)
		return slices.Compact(users), nil
	}
	for _, other := range going[1:] {
		emptied := *other
		emptied.Content = project.Content{}
		edit := &project.Edit{From: other, To: &emptied}
		d.step.First = append(d.step.First, sideWrite{Method: http.MethodPut, Path: project.ACLs.Path(other.Name), Edit: edit, Shared: true})
	}
	return nil, nil
}

// throughACL words the way by which something uses an ACL, if that is through another.
func throughACL(direct, used *project.Object) string {
	if direct == used {
		return ""
	}
	return " (through the network ACL " + direct.Name + ")"
}
