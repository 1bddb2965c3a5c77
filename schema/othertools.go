package schema

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// This file recognises what people bring along from other tools, which would otherwise pass for plain text.

// ourValueFor words what stands here, among the options of a field, for a value of those tools.
func ourValueFor(value string, options []string) string {
	if (value == "restarted" || value == "reloaded") && slices.Contains(options, "running") {
		return "; a restart follows a change, so write `running`, and `watch` what it depends on"
	}
	if ours := map[string]string{"started": "running", "dead": "stopped", "installed": "present", "removed": "absent"}[value]; slices.Contains(options, ours) {
		return fmt.Sprintf(" (did you mean %q?)", ours)
	}
	return ""
}

const noVaults = "trueup cannot open an Ansible vault; declare what it holds under `secrets`"

// encrypted words the refusal of a file that another tool has encrypted.
func encrypted(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT")):
		return noVaults
	case bytes.Contains(text, []byte("ENC[AES256_GCM,")) && regexp.MustCompile(`(?m)^(sops|\t"sops"):`).Match(text):
		return "sops has encrypted this file; declare each value under `secrets`, as {command: [sops, -d, --extract, '[\"KEY\"]', FILE]}"
	}
	return ""
}
