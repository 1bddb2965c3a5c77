package guest

import (
	"os/exec"
	"strings"
	"testing"
)

func TestVariablesReachAProgramThroughItsInput(t *testing.T) {
	values := []string{"", "plain", "-n", "~", "a=b:~", " two  words ", "it's \"$HOME\" `id` \\n \\", "\nfirst\r\n\nlast\n", "\x01\x7f \u0081 пароль"}
	program := []string{"/bin/sh", "-c", `printf '<%s><%s>' "$SECRET" "$OTHER"; cat`}
	for _, value := range values {
		argv, stdin := throughShell(program, map[string]string{"SECRET": value, "OTHER": "hunter2"}, "its own\ninput")
		if strings.Contains(strings.Join(argv, " "), "hunter2") {
			t.Fatalf("a value is among the arguments %q", argv)
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin = strings.NewReader(stdin)
		printed, err := cmd.CombinedOutput()
		want := "<" + value + "><hunter2>its own\ninput"
		if err != nil || string(printed) != want {
			t.Errorf("it printed %q, want %q: %v", printed, want, err)
		}
	}
}
