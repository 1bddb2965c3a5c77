package proc

import "strings"

// ShellLine quotes a program and its arguments, so that a shell reads just those words.
func ShellLine(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
		// As the first word, an assignment or an option would not be taken for a program.
		if words[i] = word; word == "" || strings.Trim(word, plain) != "" || i == 0 && (strings.Contains(word, "=") || word[0] == '-') {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
