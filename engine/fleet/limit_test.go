package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine"
)

func TestLimitPicksHosts(t *testing.T) {
	dir := t.TempDir()
	const inventory = `{web: {hosts: {"w[1:4].test": }}, db: {hosts: {"db[1:3]": , "::1": }}, prod: {children: {db: }, hosts: {w2.test: }}}`
	for name, text := range map[string]string{"hosts.yaml": inventory, "retry": "db1\r\nw4.test\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	roster, err := NewRoster(nil, []string{dir + "/hosts.yaml"}, engine.Job{})
	if err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"web,!w[1:3].test":   "[w4.test]",
		"web:!w[1:3].test":   "[w4.test]",
		"!web:&prod:!db[-1]": "[db1 db2 db3]",
		"web[1:2]":           "[w2.test w3.test]",
		"prod[0],web[3:]":    "[w2.test w4.test]",
		"~db[12]$":           "[db1 db2]",
		"w[!12]*":            "[w1.test w2.test w3.test w4.test]", // the group web matches too
		"::1":                "[::1]",
		"@" + dir + "/retry": "[w4.test db1]",
		"db[1:2]":            "could mean the hosts of those names (db1, db2) or those places",
		"web,!w9.test":       `no host or group matches "w9.test"`,
		"!db[12]":            "no host or group matches",
		"::[12]":             "no host or group matches",
		"web[7]":             "no host or group matches",
	} {
		names, err := roster.Limit(pattern)
		got := fmt.Sprint(names)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
}
