package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/schema/inventory"
)

func TestSettingsLeadWhereTheyLeadAnsible(t *testing.T) {
	for settings, want := range map[string]string{
		"host=a ssh_host=b user=c ssh_user=d port=1 ssh_port=2": "d@b:2 lxd: sudo:false",
		"connection=community.general.lxd host=a lxd_host=b":    "@: lxd:b sudo:false",
		"become=1 become_method=ansible.builtin.sudo":           "@web: lxd: sudo:true",
		"become=maybe":     "ansible_become is true or false",
		"user=${{vars.u}}": "ansible_user cannot hold an expression",
	} {
		entry := inventory.Host{Name: "web", Settings: map[string]inventory.Setting{}}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			entry.Settings["ansible_"+name] = inventory.Setting{Text: value}
		}
		h, err := FromInventory(entry)
		got := fmt.Sprintf("%s@%s:%s lxd:%s sudo:%v", h.User, h.Address, h.Port, h.Instance, h.Sudo)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", settings, got, want)
		}
	}
}
