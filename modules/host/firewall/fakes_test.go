package firewall_test

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/firewall"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// host is a machine with sshd and one backend. Its programs keep the rules as text, and filter nothing.
type host struct {
	*hosttest.Machine
	*hosttest.Driver
	// live holds the lines that the backend lists.
	live []string
	// program is the one that does that.
	program string
}

func newHost(t *testing.T, program string) *host {
	m := hosttest.New(t)
	m.Write("/usr/sbin/sshd", "")
	m.Write("/sys/class/net/eth0/operstate", "up\n")
	m.Write("/sys/class/net/eth1/operstate", "down\n")
	return &host{Machine: m, Driver: m.Driver(firewall.Kind(m.System)), program: program}
}

func (h *host) listing() string { return strings.Join(h.live, "\n") }

func (h *host) list(stdout io.Writer) error {
	_, err := io.WriteString(stdout, h.listing())
	return err
}

// lose takes the live lines that hold some text away.
func (h *host) lose(text string) {
	h.live = slices.DeleteFunc(h.live, func(line string) bool { return strings.Contains(line, text) })
}

func withNftables(t *testing.T) *host {
	h := newHost(t, "nft")
	h.Install("nft", func(command proc.Command, stdout io.Writer) error {
		switch {
		case command.Stdin != nil:
			_, table, _ := strings.Cut(string(command.Stdin), "delete table inet trueup\n")
			h.live = strings.FieldsFunc(table, func(r rune) bool { return r == '\n' })
			return nil
		case len(h.live) == 0:
			return &hosttest.Exit{Code: 1, Stderr: "Error: No such file or directory"}
		}
		return h.list(stdout)
	})
	return h
}

const (
	ufwRules = "/etc/ufw/user.rules"
	// ufwFile has a rule of somebody else's.
	ufwFile = `*filter
:ufw-user-input - [0:0]
### RULES ###

### tuple ### allow any 22 0.0.0.0/0 any 0.0.0.0/0 in
-A ufw-user-input -p tcp --dport 22 -j ACCEPT
-A ufw-user-input -p udp --dport 22 -j ACCEPT

### END RULES ###
COMMIT
`
)

func withUFW(t *testing.T) *host {
	h := newHost(t, "iptables")
	h.Write("/usr/sbin/ufw", "")
	h.Write("/etc/ufw/ufw.conf", "ENABLED=yes\n")
	h.Write("/etc/default/ufw", "IPV6=no\nDEFAULT_INPUT_POLICY=\"DROP\"\nDEFAULT_OUTPUT_POLICY=\"ACCEPT\"\n")
	h.Write(ufwRules, ufwFile)
	restore := func(script string) {
		h.lose("-A ufw-user-")
		h.live = append(h.live, regexp.MustCompile(`-A ufw-user-.*`).FindAllString(script, -1)...)
	}
	start := func(proc.Command, io.Writer) error {
		h.live = nil
		for _, policy := range regexp.MustCompile(`DEFAULT_(\w+)_POLICY="(\w+)"`).FindAllStringSubmatch(h.Read("/etc/default/ufw"), -1) {
			chain := strings.ToLower(policy[1])
			h.live = append(h.live, "-P "+policy[1]+" "+policy[2], fmt.Sprintf("-A ufw-before-%s -j ufw-user-%[1]s", chain))
			for stage := range strings.FieldsSeq("before-logging before after after-logging reject track") {
				h.live = append(h.live, fmt.Sprintf("-A %s -j ufw-%s-%s", policy[1], stage, chain))
			}
		}
		restore(h.Read(ufwRules))
		return nil
	}
	h.Install("/lib/ufw/ufw-init", start)
	h.Install("iptables", func(_ proc.Command, stdout io.Writer) error { return h.list(stdout) })
	h.Install("iptables-restore", func(command proc.Command, _ io.Writer) error {
		if !slices.Contains(command.Argv, "--test") && strings.Contains(string(command.Stdin), ":ufw-user-input") {
			restore(string(command.Stdin))
		}
		for _, policy := range regexp.MustCompile(`(?m)^:([A-Z]+) (\w+)`).FindAllStringSubmatch(string(command.Stdin), -1) {
			i := slices.IndexFunc(h.live, func(line string) bool { return strings.HasPrefix(line, "-P "+policy[1]) })
			h.live[i] = "-P " + policy[1] + " " + policy[2]
		}
		return nil
	})
	h.Run("/lib/ufw/ufw-init start")
	return h
}

// withFirewalld keeps only the rules for what comes in.
func withFirewalld(t *testing.T) *host {
	h := newHost(t, "firewall-cmd")
	h.MarkRunning("firewalld.service")
	h.Write("/usr/lib/firewalld/zones/public.xml", `<zone><service name="ssh"/></zone>`)
	h.Write("/usr/lib/firewalld/services/ssh.xml", `<service><port protocol="tcp" port="22"/></service>`)
	asText := strings.NewReplacer("/></rule>", "", "/><", " ", "><", " ", "<", "\t")
	h.Install("firewall-cmd", func(command proc.Command, stdout io.Writer) error {
		for _, arg := range command.Argv[1:] {
			option, value, _ := strings.Cut(arg, "=")
			switch option {
			case "--list-all-policies":
				return h.list(stdout)
			case "--reload":
				h.live = []string{"trueup-out (active)", "trueup-in (active)"}
				for _, element := range regexp.MustCompile(`<rule .*`).FindAllString(h.Read("/etc/firewalld/policies/trueup-in.xml"), -1) {
					h.live = append(h.live, asText.Replace(element))
				}
			case "--add-rich-rule":
				h.live = append(h.live, "\t"+value)
			case "--remove-rich-rule":
				h.lose(value)
			}
		}
		return nil
	})
	return h
}

func eachBackend(t *testing.T, test func(*testing.T, *host)) {
	for name, setUp := range map[string]func(*testing.T) *host{"nftables": withNftables, "ufw": withUFW, "firewalld": withFirewalld} {
		t.Run(name, func(t *testing.T) { test(t, setUp(t)) })
	}
}
