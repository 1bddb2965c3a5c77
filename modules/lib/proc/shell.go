package proc

import "strings"

// ShellLine quotes a program and its arguments, so that a shell reads just those words.
func ShellLine(argv ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	words := make([]string, len(argv))
	for i, word := range argv {
		special := word == "" || strings.Trim(word, plain) != ""
		// As the first word, an assignment or an option would not be taken for a program.
		noProgram := i == 0 && (strings.Contains(word, "=") || strings.HasPrefix(word, "-"))
		if special || noProgram {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
