//go:build real

package schema

import (
	"fmt"
	"os"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const renderAll = `
- hosts: localhost
  gather_facts: false
  vars_files: [vars.yaml]
  tasks:
    - template: {src: "{{ item }}.j2", dest: "{{ playbook_dir }}/{{ item }}.out"}
      loop: "{{ range(%d) | list }}"
      ignore_errors: true
`

func TestRealAnsibleGivesWhatTheJinjaCasesSay(t *testing.T) {
	testbed.RequireIsolation(t)
	t.Setenv("LC_ALL", "C.UTF-8")
	t.Setenv("ANSIBLE_HOME", t.TempDir())
	t.Setenv("ANSIBLE_REMOTE_TMP", t.TempDir())
	t.Setenv("ANSIBLE_PIPELINING", "1")
	cases, dir := jinjaCases(t)
	for i, c := range cases {
		testbed.Write(t, fmt.Sprintf("%s/%d.j2", dir, i), c.template, 0o644)
	}
	testbed.Write(t, dir+"/play.yaml", fmt.Sprintf(renderAll, len(cases)), 0o644)
	testbed.Run(t, "ansible-playbook", dir+"/play.yaml")
	for i, c := range cases {
		got, err := os.ReadFile(fmt.Sprintf("%s/%d.out", dir, i))
		if err != nil {
			got = []byte(fails)
		}
		testbed.Equal(t, c.template, string(got), c.want)
	}
}
