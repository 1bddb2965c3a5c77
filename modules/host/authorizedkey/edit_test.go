package authorizedkey

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
)

func TestEditKeys(t *testing.T) {
	spell := strings.NewReplacer(
		"ONE", "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f",
		"TWO", "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4g",
		"RSA", "AAAAB3NzaC1yc2EAAAABAwAAAAEF", "ED", "ssh-ed25519", "BOM", byteOrderMark,
	).Replace
	const both = "from=\"a\" ED ONE\nfrom=\"b\" ED ONE\n"
	for _, c := range []struct {
		name, declared, old, want string
		spec                      spec
	}{
		{name: "a file from Windows", declared: "BOM# team\r\n\r\nED\tONE\tann\r\nBOMED TWO\r\n # ED ONE\r\n", want: "ED ONE ann\nED TWO\n"},
		{name: "lines that sshd reads stay", declared: "ED ONE\nED TWO", old: "\tED\tONE\r\ncommand=\"a \\\" b\"\tED TWO \xff", want: "\tED\tONE\r\ncommand=\"a \\\" b\"\tED TWO \xff"},
		{name: "a mark hides a key from sshd", declared: "ED ONE", old: "BOMno-pty ED ONE ann\r\n", want: "no-pty ED ONE ann\n"},
		{name: "so does a no-break space", declared: "ED ONE", old: "ED\u00a0ONE\n", want: "ED ONE\n"},
		{name: "an undeclared key is not mended", declared: "ED ONE", old: "BOMED TWO", want: "BOMED TWO\nED ONE\n"},
		{name: "a comment behind a mark", declared: "ED ONE", old: "BOM# ours\nED TWO\n", want: "BOM# ours\nED ONE\n", spec: spec{Exclusive: true}},
		{name: "every spelling goes", declared: "ssh-rsa RSA", old: "BOMssh-rsa RSA\r\nrsa-sha2-512 RSA\nED ONE\n", want: "ED ONE\n", spec: spec{State: "absent"}},
		{name: "two entries of a key", declared: both + both, want: both},
		{name: "the first is missing", declared: both, old: "from=\"b\" ED ONE\n", want: both},
		{name: "an entry too many", declared: "from=\"a\" ED ONE", old: both + "ED ONE\n", want: "from=\"a\" ED ONE\n"},
		{name: "options that are not declared", declared: "ED ONE", old: both, want: both},
	} {
		it := &item{Resource: &modules.Resource{}, Spec: c.spec}
		it.Spec.Key = []string{spell(c.declared)}
		first, err := editKeys(spell(c.old), it)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if string(first.text) != spell(c.want) || (first.changes == nil) != (c.old == c.want) {
			t.Errorf("%s: got %q with %d changes, want %q", c.name, first.text, len(first.changes), spell(c.want))
		}
		second, err := editKeys(string(first.text), it)
		if err != nil || second.changes != nil {
			t.Errorf("%s does not converge: %v", c.name, err)
		}
	}

	it := &item{Resource: &modules.Resource{}, Spec: spec{Key: []string{spell("ED ONE")}}}
	if _, err := editKeys(spell("form=\"a\" ED ONE\n"), it); err == nil {
		t.Error("a key that sshd ignores counts as present, or is added without its restriction")
	}
}
