package postgresql

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// part is some whole statements of a file, or one COPY with its rows.
type part struct {
	sql  string
	rows io.Reader
	// line is where it starts.
	line int
}

// partSize is the size beyond which statements are sent before the next INSERT.
const partSize = 1 << 20

var (
	copyPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^\s*COPY\s.*\sFROM\s+stdin\b.*;\s*$`) })
	// openerPattern finds what starts a comment or a quotation. It takes whole words, so that an E or a $ within one starts none.
	openerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`--|/\*|[eE]?'|"|\$(?:[\pL_][\pL\d_]*)?\$|[\pL_][\pL\d_$]*`)
	})
)

// dumpReader reads a file of SQL as psql does.
type dumpReader struct {
	input *bufio.Reader
	line  int
	// opener is what has started the quotation or the comment that is open. Comments nest to a depth.
	opener string
	depth  int
}

func (d *dumpReader) next() (string, error) {
	text, err := d.input.ReadString('\n')
	d.line++
	if text != "" && errors.Is(err, io.EOF) {
		return text, nil
	}
	return text, err
}

// splitDump hands each part of a file to send, which must read all its rows.
func splitDump(file io.Reader, send func(part) error) error {
	d := &dumpReader{input: bufio.NewReader(file)}
	magic, _ := d.input.Peek(5) // A shorter file is no archive.
	if string(magic) == "PGDMP" {
		return errors.New("the file is in pg_dump's custom format; make SQL of it with `pg_restore --file`")
	}
	var gathered strings.Builder
	start := 1
	flush := func() error {
		p := part{sql: gathered.String(), line: start}
		gathered.Reset()
		start = d.line
		return send(p)
	}
	for {
		text, err := d.next()
		if errors.Is(err, io.EOF) {
			return flush()
		}
		if err != nil {
			return err
		}
		isCode := d.opener == ""
		switch {
		case isCode && strings.HasPrefix(text, `\`):
			err = checkMetaCommand(d.line, text)
			text = "\n"
		case isCode && copyPattern().MatchString(text):
			if err := flush(); err != nil {
				return err
			}
			err = send(part{sql: text, line: d.line, rows: &copyRows{dump: d}})
			text = ""
			start = d.line + 1
		case isCode && strings.HasPrefix(text, "INSERT INTO ") && isFull(gathered.String()):
			err = flush()
		}
		if err != nil {
			return err
		}
		d.scan(text)
		gathered.WriteString(text)
	}
}

func isFull(sql string) bool { return len(sql) > partSize && strings.HasSuffix(sql, ");\n") }

// checkMetaCommand passes those of psql's commands that mean nothing here.
func checkMetaCommand(line int, text string) error {
	words := strings.Fields(text)
	stopsOnError := len(words) > 1 && words[0] == `\set` && words[1] == "ON_ERROR_STOP"
	if stopsOnError || slices.Contains([]string{`\restrict`, `\unrestrict`, `\echo`}, words[0]) {
		return nil
	}
	return fmt.Errorf("line %d of the file has psql's own command %s; take it out, or run psql with a `command`", line, words[0])
}

// scan follows the quotations and comments of a line.
func (d *dumpReader) scan(text string) {
	for text != "" {
		if d.opener != "" {
			text = d.scanInside(text)
			continue
		}
		place := openerPattern().FindStringIndex(text)
		if place == nil || text[place[0]:place[1]] == "--" {
			return
		}
		token := text[place[0]:place[1]]
		text = text[place[1]:]
		if strings.ContainsAny(token[:1], `/"$`) || strings.HasSuffix(token, "'") {
			d.opener = token
			d.depth = 1
		}
	}
}

// scanInside takes one step within a quotation or a comment, and gives the rest of the line.
func (d *dumpReader) scanInside(text string) string {
	closer := strings.TrimLeft(d.opener, "eE")
	hasEscapes := closer != d.opener
	if d.opener == "/*" {
		closer = "*/"
	}
	switch {
	case hasEscapes && (text[0] == '\\' || strings.HasPrefix(text, "''")):
		return text[min(2, len(text)):]
	case d.opener == "/*" && strings.HasPrefix(text, "/*"):
		d.depth++
		return text[2:]
	case !strings.HasPrefix(text, closer):
		return text[1:]
	}
	d.depth--
	if d.depth == 0 {
		d.opener = ""
	}
	return text[len(closer):]
}

// copyRows reads the rows of a COPY, up to the line that ends them.
type copyRows struct {
	dump *dumpReader
	rest string
}

func (c *copyRows) Read(buffer []byte) (int, error) {
	if c.rest == "" {
		text, err := c.dump.next()
		switch {
		case errors.Is(err, io.EOF):
			return 0, errors.New(`the file ends before the \. of its COPY, so it is cut short`)
		case err != nil:
			return 0, err
		case strings.TrimRight(text, "\r\n") == `\.`:
			return 0, io.EOF
		}
		c.rest = text
	}
	count := copy(buffer, c.rest)
	c.rest = c.rest[count:]
	return count, nil
}
