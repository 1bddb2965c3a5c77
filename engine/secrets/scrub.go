package secrets

import (
	"encoding/json/jsontext"
	"regexp"
	"sync"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/source"
)

// Conceal adds text that was made from a secret to what is scrubbed.
func (s *Store) Conceal(text string) {
	if len(text) >= redact.Shortest {
		s.known.Add(text)
	}
}

// Scrub replaces the known secrets in text, and what was read from private files.
func (s *Store) Scrub(text string) string { return s.private.Scrub(s.known.Scrub(text)) }

// ScrubSecrets replaces only the known secrets.
func (s *Store) ScrubSecrets(text string) string { return s.known.Scrub(text) }

// Empty reports whether there is nothing to scrub.
func (s *Store) Empty() bool { return s.known.Empty() && s.private.Empty() }

// ScrubProblems scrubs what the loader has said, which may quote a value.
func (s *Store) ScrubProblems(problems []source.Problem) {
	for i := range problems {
		if s.options.NoSecrets {
			problems[i] = problems[i].ForPublic()
		}
		problems[i].Message = s.Scrub(problems[i].Message)
	}
}

// FoundIn reports whether an output holds something to scrub.
func (s *Store) FoundIn(output jsontext.Value) bool {
	return !s.Empty() && string(ScrubJSON(output, s.Scrub)) != string(output)
}

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`) })

// ScrubJSON scrubs each string in an output.
func ScrubJSON(output jsontext.Value, scrub func(string) string) jsontext.Value {
	return jsonString().ReplaceAllFunc(output, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted) // it is a string of valid JSON
		scrubbed := scrub(string(text))
		if scrubbed == string(text) {
			return quoted
		}
		return modules.JSON(scrubbed)
	})
}
