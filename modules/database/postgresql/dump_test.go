package postgresql

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func split(dump string) (parts []string, err error) {
	err = splitDump(strings.NewReader(dump), func(p part) error {
		var rows []byte
		var err error
		if p.rows != nil {
			rows, err = io.ReadAll(p.rows)
		}
		parts = append(parts, fmt.Sprint(p.line, " ", p.sql, string(rows)))
		return err
	})
	return parts, err
}

func TestOnlyCodeStartsACopy(t *testing.T) {
	const decoy = "\nCOPY t FROM stdin;\n\\connect x\n"
	for _, quoted := range []string{"'a\\'||'" + decoy + "'", "E'\\''''||$f$ $$" + decoy + "$f$", "/* /* */" + decoy + "*/", "\"" + decoy + "\" a$b$ date'x\\' -- '"} {
		parts, err := split("\\restrict key\n" + quoted + "\nCOPY t (a) FROM stdin;\nit's\n\\N\n\\.\nEND")
		testbed.Must(t, err)
		testbed.Same(t, "the parts", parts, "1 \n"+quoted+"\n", "6 COPY t (a) FROM stdin;\nit's\n\\N\n", "10 END")
	}
}

func TestWhatIsNoWholeDumpIsRefused(t *testing.T) {
	for _, dump := range []string{"PGDMP\x01", "\\connect other\n", "COPY t FROM stdin;\n1\n"} {
		_, err := split(dump)
		testbed.Equal(t, dump+" is refused", err != nil, true)
	}
}
