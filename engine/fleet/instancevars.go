package fleet

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/inventory"
)

// ThrowawayKey is set on the instances that `trueup test` makes, to what ThrowawayMark gives. No inventory has those.
const ThrowawayKey = "user.trueup-test"

// ThrowawayMark names the instance that carries it, so that it does not hold for a copy, or after a rename.
func ThrowawayMark(project, name string) string { return project + "/" + name }

// instance is as much of an entry in a server's listing as an inventory uses.
type instance struct {
	Name     string   `json:"name"`
	Project  string   `json:"project"`
	Type     string   `json:"type"`
	Status   string   `json:"status"`
	Location string   `json:"location"`
	Profiles []string `json:"profiles"`
	// Config includes the keys of the profiles.
	Config map[string]string `json:"expanded_config"`
	State  struct {
		Network map[string]api.InstanceStateNetwork `json:"network"`
	} `json:"state"`
}

func (i instance) isThrowaway() bool {
	return i.Config[ThrowawayKey] == ThrowawayMark(i.Project, i.Name)
}

// status takes an instance that has declared itself ready for one that runs.
func (i instance) status() string {
	if i.Status == api.Ready.String() {
		return "running"
	}
	return strings.ToLower(i.Status)
}

// hostName is the name that LXD's DNS uses. An instance's own name has no dot, so no two are alike.
func (i instance) hostName() string {
	if i.Project == defaultProject {
		return i.Name
	}
	return i.Name + "." + i.Project
}

// listed gives the instance as a host. What its owner can write is only ever a value, or the end of a group's name.
func (i instance) listed(s serverSource) inventory.Listed {
	ipv4, ipv6 := i.addresses()
	image := i.keysBelow("image.")
	user := i.userKeys()
	location := i.Location
	if location == "none" { // the server is in no cluster
		location = ""
	}
	return inventory.Listed{
		Name:   i.hostName(),
		Groups: i.groups(user),
		Texts: map[string]string{
			"trueup_host":  s.url() + i.Name + "?project=" + i.Project,
			"lxd_name":     i.Name,
			"lxd_project":  i.Project,
			"lxd_type":     i.Type,
			"lxd_status":   i.status(),
			"lxd_location": location,
			"lxd_ipv4":     cmp.Or(ipv4...),
			"lxd_ipv6":     cmp.Or(ipv6...),

			// These are as community.general.lxd has them, for the templates that were written for it.
			"ansible_lxd_project": i.Project,
			"ansible_lxd_type":    i.Type,
			"ansible_lxd_state":   i.status(),
			"ansible_lxd_os":      strings.ToLower(image["os"]),
			"ansible_lxd_release": strings.ToLower(image["release"]),
		},
		Lists: map[string][]string{
			"lxd_addresses":       slices.Concat(ipv4, ipv6),
			"lxd_profiles":        i.Profiles,
			"ansible_lxd_profile": i.Profiles,
		},
		Mappings: map[string]map[string]string{"lxd_image": image, "lxd_user": user},
	}
}

// addresses lists the global ones. Those of the interfaces that LXD gave it come before those of any that it made itself.
func (i instance) addresses() (ipv4, ipv6 []string) {
	var given, own []api.InstanceStateNetworkAddress
	for _, name := range lists.SortedKeys(i.State.Network) {
		network := i.State.Network[name]
		if network.HostName != "" {
			given = append(given, network.Addresses...)
		} else {
			own = append(own, network.Addresses...)
		}
	}
	for _, told := range slices.Concat(given, own) {
		// A virtual machine's agent may tell any text.
		address, err := netip.ParseAddr(told.Address)
		switch {
		case err != nil || told.Scope != "global" || address.Zone() != "":
		case address.Is4():
			ipv4 = append(ipv4, address.String())
		default:
			ipv6 = append(ipv6, address.String())
		}
	}
	return ipv4, ipv6
}

// keysBelow gives the keys that have a prefix, without it.
func (i instance) keysBelow(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range i.Config {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			found[name] = value
		}
	}
	return found
}

var (
	// withheldKey matches the user keys of cloud-init and of trueup, and those whose name tells of a secret.
	withheldKey = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^((user|vendor|meta)-data|network-config)$|^trueup[.-]|` +
			`passw(or)?d|passphrase|secret|token|credential|(^|[._-])(pass|(api|private)?key)s?$`)
	})
	// label matches a value that is short and plain enough to name a group.
	label = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]{1,64}$`) })
	// notInNames matches what Jinja does not take in a name.
	notInNames = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\W`) })
)

func (i instance) userKeys() map[string]string {
	keys := i.keysBelow("user.")
	for key := range keys {
		if withheldKey().MatchString(key) {
			delete(keys, key)
		}
	}
	return keys
}

func (i instance) groups(user map[string]string) []string {
	groups := []string{groupName("project", i.Project), groupName("type", i.Type), groupName("status", i.status())}
	for _, profile := range i.Profiles {
		groups = append(groups, groupName("profile", profile))
	}
	for _, key := range lists.SortedKeys(user) {
		for _, value := range labelsIn(user[key]) {
			groups = append(groups, groupName("user", key, value))
		}
	}
	return groups
}

// labelsIn splits a value at its commas. It gives nothing for one that is other text than a list of labels.
func labelsIn(value string) []string {
	var labels []string
	for part := range strings.SplitSeq(value, ",") {
		part = strings.TrimSpace(part)
		if !label().MatchString(part) {
			return nil
		}
		labels = append(labels, part)
	}
	return labels
}

// groupName joins words into a name that --limit and Jinja take as it is.
func groupName(words ...string) string {
	return notInNames().ReplaceAllString(strings.Join(words, "_"), "_")
}
