package proc

import (
	"strings"
	"testing"
)

func TestAShellReadsTheLineAsItsWords(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", "$HOME", "a;b", "*", "~", "é", "a\nb", "k=v"}
	result, err := Run(t.Context(), Command{Argv: []string{"sh", "-c", ShellLine(append([]string{"printf", "%s|"}, words...)...)}})
	if got, want := string(result.Stdout), strings.Join(words, "|")+"|"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if got := ShellLine("A=b", "c=d"); got != "'A=b' c=d" {
		t.Errorf("a program named like an assignment is spelled %s", got)
	}
}
