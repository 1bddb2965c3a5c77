package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestSettingsLeadWhereTheyLeadAnsible(t *testing.T) {
	for settings, want := range map[string]string{
		"host=a ssh_host=b user=c ssh_user=d port=1 ssh_port=2": "d@b:2 lxd: sudo:false",
		"connection=community.general.lxd host=a lxd_host=b":    "@: lxd:b sudo:false",
		"become=1 become_method=ansible.builtin.sudo":           "@web: lxd: sudo:true",
		"host={{inventory_hostname}}.test port={{2200+22}}":     "@web.test:2222",
		"ssh_common_args=-CJjump ssh_args=-oUser=x":             "[-oUser=x] [-CJjump]",

		"become=maybe":          "ansible_become is true or false",
		"user=${{vars.u}}":      "ansible_user cannot hold an expression",
		"user={{nobody}}":       "nobody is not defined",
		"host=[1]":              "ansible_host is one value",
		"ssh_extra_args=other":  `"other" is no option of ssh`,
		"ssh_extra_args=-tt":    "the option -t of ssh is not supported",
		"ssh_extra_args=-o":     "the option -o of ssh needs a value",
		"ssh_executable=my-ssh": "ansible_ssh_executable is not supported",
	} {
		path := t.TempDir() + "/hosts"
		testbed.Write(t, path, "web ansible_"+strings.ReplaceAll(settings, " ", " ansible_"), 0o644)
		hosts, err := testbed.Sure(NewRoster(nil, []string{path}, engine.Job{})).Hosts(t.Context())
		h := hosts[0]
		got := fmt.Sprintf("%s@%s:%s lxd:%s sudo:%v %s %s", h.User, h.Address, h.Port, h.Instance, h.Sudo, h.FirstOptions, h.LastOptions)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", settings, got, want)
		}
	}
}
