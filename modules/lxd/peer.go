package lxd

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var peerKind = objectKind{
	class:      project.Peers,
	info:       modules.Info{Prune: modules.PruneDeletes},
	check:      checkPeer,
	find:       findPeer,
	planCreate: planPeerCreate,
	planUpdate: planPeerUpdate,
	notice:     peerNotice,
	objectHooks: objectHooks{
		respell:  respellPeer,
		checkAny: checkAnyPeer,
		describe: describePeer,
	},
}

func respellPeer(spec *objectSpec) {
	if spec.TargetNetwork != "" {
		spec.TargetProject = cmp.Or(spec.TargetProject, spec.Project, api.ProjectDefaultName)
	}
}

func checkAnyPeer(client project.Client, _ *objectSpec, checked *modules.Checked) {
	if checked.Absent { // rules may be about to stop naming it
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.ACLs))
	}
}

func checkPeer(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if err := validate.IsHostname(spec.Name); err != nil {
		checked.Refuse("name", "%q cannot name a network peer: %v", spec.Name, err)
	}
	if spec.Name == "internal" || spec.Name == "external" {
		checked.Refuse("name", "%q cannot name a network peer: the server reserves it", spec.Name)
	}
	if spec.TargetNetwork == spec.Network && spec.TargetProject == client.Project {
		checked.Refuse("target_network", "a network cannot be its own peer")
	}
	if spec.TargetNetwork != "" {
		checked.Prefers = append(checked.Prefers, client.In(spec.TargetProject).Key(project.Networks, spec.TargetNetwork))
	}
}

// findPeer hides the statuses of a peer, which mean other things than the same words do for a network.
func findPeer(ctx context.Context, d *objectDraft) (*project.Object, error) {
	listed, err := findPart(ctx, d)
	if listed == nil {
		return nil, err
	}
	live := *listed
	live.Status = strings.ToLower(live.Status)
	return &live, nil
}

func planPeerCreate(ctx context.Context, d *objectDraft) error {
	network, err := d.requireParent(ctx, "network")
	if err != nil {
		return err
	}
	if d.spec.TargetNetwork == "" && !d.client.Resource.Waits("target_network") {
		return modules.Fail("target_network", "the network peer %s does not exist; give it a `target_network`", d.spec.Name)
	}
	others, err := d.client.ListParts(ctx, project.Peers, d.spec.Network, network)
	for name, other := range others {
		stays := name != d.spec.Name && !d.client.WillChange(d.client.Key(project.Peers, d.spec.Network+"/"+name))
		if stays && hasSameTarget(other, d.want) {
			return modules.Fail("target_network", "the peer %s of %s leads to %s already; remove that first", name, d.spec.Network, d.spec.TargetNetwork)
		}
	}
	return err
}

func hasSameTarget(a, b *project.Object) bool {
	return a.TargetProject == b.TargetProject && a.TargetNetwork == b.TargetNetwork
}

// planPeerUpdate replaces a peer whose target changes, or was lost when the other side went. The server cannot edit that.
func planPeerUpdate(ctx context.Context, d *objectDraft) error {
	if hasSameTarget(d.live, d.want) {
		return nil
	}
	users, err := d.users(ctx)
	if err != nil {
		return err
	}
	if users != nil {
		return modules.Fail("target_network", "the peer %s must be made anew for its target, and is used by %s; change that first",
			d.spec.Name, strings.Join(users, ", "))
	}
	d.plan.Reason = "it is deleted and made anew, since the target of a peer cannot change"
	d.step.First = []sideWrite{{Method: http.MethodDelete, Path: project.Peers.Path(d.spec.fullName())}}
	d.step.Edit = nil
	d.step.Create = d.want
	return planPeerCreate(ctx, d)
}

func peerNotice(spec *objectSpec, live *project.Object) string {
	if live.Status != "pending" {
		return ""
	}
	return "it carries nothing until the network " + live.TargetNetwork + " has a peer for " + spec.Network + " too"
}

// stillPeered reports whether a network keeps its side of a peering with another, and that one its own.
func (d *dependent) stillPeered(ctx context.Context, planned *project.Object, name string) (bool, error) {
	peers, err := d.client.ListParts(ctx, project.Peers, d.name, planned)
	for own, peer := range peers {
		if peer.TargetNetwork != name || d.client.WillChange(d.client.Key(project.Peers, d.name+"/"+own)) {
			continue
		}
		return keepsPeer(ctx, d.client.In(peer.TargetProject), name, d.name)
	}
	return false, err
}

// keepsPeer reports whether a network has a peer for a target that pending work leaves alone.
func keepsPeer(ctx context.Context, client project.Client, name, target string) (bool, error) {
	network, err := client.Find(ctx, project.Networks, name)
	if err != nil {
		return false, err
	}
	peers, err := client.ListParts(ctx, project.Peers, name, network)
	for own, peer := range peers {
		if peer.TargetNetwork == target && !client.WillRemove(client.Key(project.Peers, name+"/"+own)) {
			return true, nil
		}
	}
	return false, err
}

func describePeer(_ context.Context, listed project.Listed, spec *objectSpec, exported *modules.Exported) error {
	spec.Network, _ = project.SplitPart(listed.Name)
	if spec.TargetNetwork == "" {
		exported.Note = "Left out, since it leads to no network of this server: the network peer " + listed.Client.ExportName(listed.Name) + "."
	}
	return nil
}
