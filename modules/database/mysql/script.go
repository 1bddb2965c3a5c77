package mysql

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// statement is one of a script, without its delimiter and the comments before it.
type statement struct {
	sql  string
	line int
}

// splitter reads a script as MariaDB's client does.
type splitter struct {
	send      func(statement) error
	delimiter string
	// closer is what ends the quotation or the comment that is open.
	closer string
	// gathered is the statement so far, which has begun in the line start.
	gathered    strings.Builder
	line, start int
}

// splitScript hands each statement of a script to send.
func splitScript(script io.Reader, send func(statement) error) error {
	s := &splitter{send: send, delimiter: ";"}
	input := bufio.NewReader(script)
	for {
		text, readErr := input.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		s.line++
		if err := s.scan(text); err != nil {
			return err
		}
		if readErr == nil {
			continue
		}
		if s.closer != "" {
			return errors.New("the SQL ends within a quotation or a comment, so it is cut short")
		}
		return s.flush()
	}
}

func (s *splitter) flush() error {
	sql := strings.TrimSpace(s.gathered.String())
	s.gathered.Reset()
	if sql == "" {
		return nil
	}
	return s.send(statement{sql: sql, line: s.start})
}

// newDelimiter gives the one that a line sets, if it is the client's command for that.
func (s *splitter) newDelimiter(line string) string {
	const longestCommand = 100
	if s.closer != "" || s.gathered.Len() > 0 || len(line) > longestCommand {
		return ""
	}
	words := strings.Fields(line)
	if len(words) < 2 || !strings.EqualFold(words[0], "DELIMITER") {
		return ""
	}
	return words[1]
}

func (s *splitter) scan(text string) error {
	delimiter := s.newDelimiter(text)
	if delimiter != "" {
		s.delimiter = delimiter
		return nil
	}
	for text != "" {
		if s.closer == "" && strings.HasPrefix(text, s.delimiter) {
			text = text[len(s.delimiter):]
			if err := s.flush(); err != nil {
				return err
			}
			continue
		}
		length, isCode := s.step(text)
		if isCode && s.gathered.Len() == 0 {
			s.start = s.line
		}
		if isCode || s.gathered.Len() > 0 {
			s.gathered.WriteString(text[:length])
		}
		text = text[length:]
	}
	return nil
}

// step reads the next piece of a line, and reports whether that is more than space or a comment.
func (s *splitter) step(text string) (length int, isCode bool) {
	inText := s.closer == "'" || s.closer == `"`
	switch {
	case inText && text[0] == '\\':
		return min(2, len(text)), true
	case s.closer != "" && strings.HasPrefix(text, s.closer):
		length = len(s.closer)
		s.closer = ""
		return length, false
	case s.closer != "":
		return 1, false
	case startsLineComment(text):
		return len(text), false
	case startsComment(text):
		s.closer = "*/"
		return 2, false
	case strings.ContainsAny(text[:1], "'\"`"):
		s.closer = text[:1]
	}
	return 1, text[0] > ' '
}

func startsLineComment(text string) bool {
	hasDashes := strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ')
	return hasDashes || text[0] == '#'
}

// startsComment leaves out those that the server runs. The one with which a dump starts is only for the client.
func startsComment(text string) bool {
	isRun := strings.HasPrefix(text, "/*!") || strings.HasPrefix(text, "/*M!")
	isForClient := strings.HasPrefix(text, `/*M!999999\-`) || strings.HasPrefix(text, `/*!999999\-`)
	return strings.HasPrefix(text, "/*") && (!isRun || isForClient)
}
